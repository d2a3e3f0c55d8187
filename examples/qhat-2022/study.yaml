# JETSCAPE's October 2022 working campaign for arXiv:2408.08247: 200 design points, and 52
# observables of hadrons and jets in PbPb at 5.02 TeV and AuAu at 200 GeV.
# The tables go in data/ beside this file; README.md says where they are public.
name: qhat-2022
seed: 1

parameters:  # the ranges of the design's header
  AlphaS: {range: [0.1, 0.5], label: '$\alpha_s$'}
  Q0: {range: [1, 10], label: '$Q_0$ (GeV)'}
  C1: {range: [0.006737946999085467, 10], scale: log, label: '$c_1$'}
  C2: {range: [0.006737946999085467, 10], scale: log, label: '$c_2$'}
  Tau0: {range: [0, 1.5], label: '$\tau_0$ (fm/$c$)'}
  C3: {range: [0.049787068367863944, 100], scale: log, label: '$c_3$'}

simulator: {kind: tables, path: data}

observables:
  "*": {x_range: [9, .inf]}
  "*AuAu200*hadron*": {group: rhic_hadrons}
  "*AuAu200*jet*": {group: rhic_jets}
  "*PbPb5020*hadron*": {group: lhc_hadrons}
  "*PbPb5020*jet*": {group: lhc_jets}

  # The tables head their columns in several ways.
  "*_hadron_*": {x_label: '$p_\mathrm{T}$ (GeV)'}
  "*_jet_*": {x_label: '$p_\mathrm{T}^\mathrm{jet}$ (GeV)'}
  "*_chjet_*": {x_label: '$p_\mathrm{T}^\mathrm{ch\,jet}$ (GeV)'}

  # ATLAS's error of T_AA is one number in all rows: 0.0087 for 0-10% means 0.87%.
  "atlas_*": {errors: {sys_TAA_uncertainty: {given_as: fraction}}}

  # Some data start below the predictions, and some predictions below the data.
  "alice_*_hadron_pt_ch_*": {data_rows: "32:"}
  "alice_*_hadron_pt_pi_*": {data_rows: "43:"}
  "star_*_hadron_*": {data_rows: "26:"}
  "star_*_chjet_*": {data_rows: "3:"}

  # The predictions' headers name data files that do not exist.
  alice_PbPb5020exponential_hadron_pt_ch_0to5:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_ch_0-5_2018.dat
  alice_PbPb5020exponential_hadron_pt_ch_10to20:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_ch_10-20_2018.dat
  alice_PbPb5020exponential_hadron_pt_ch_20to30:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_ch_20-30_2018.dat
  alice_PbPb5020exponential_hadron_pt_ch_30to40:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_ch_30-40_2018.dat
  alice_PbPb5020exponential_hadron_pt_ch_40to50:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_ch_40-50_2018.dat
  alice_PbPb5020exponential_hadron_pt_ch_5to10:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_ch_5-10_2018.dat
  alice_PbPb5020exponential_hadron_pt_pi_0to5:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_pi_0-5_2020.dat
  alice_PbPb5020exponential_hadron_pt_pi_10to20:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_pi_10-20_2020.dat
  alice_PbPb5020exponential_hadron_pt_pi_20to30:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_pi_20-30_2020.dat
  alice_PbPb5020exponential_hadron_pt_pi_30to40:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_pi_30-40_2020.dat
  alice_PbPb5020exponential_hadron_pt_pi_40to50:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_pi_40-50_2020.dat
  alice_PbPb5020exponential_hadron_pt_pi_5to10:
    data: data/Data_ALICE_PbPb5020_hadron_RAA_pi_5-10_2020.dat
  alice_PbPb5020exponential_inclusive_jet_pt_R0.2_0to10:
    data: data/Data_ALICE_PbPb5020_inclusive_jet_RAA_R02_0-10_2015.dat
  alice_PbPb5020exponential_inclusive_jet_pt_R0.4_0to10:
    data: data/Data_ALICE_PbPb5020_inclusive_jet_RAA_R04_0-10_2015.dat
  atlas_PbPb5020exponential_inclusive_jet_pt_R0.4_0to10:
    data: data/Data_ATLAS_PbPb5020_inclusive_jet_RAA_R04_0-10_2015.dat
  atlas_PbPb5020exponential_inclusive_jet_pt_R0.4_10to20:
    data: data/Data_ATLAS_PbPb5020_inclusive_jet_RAA_R04_10-20_2015.dat
  atlas_PbPb5020exponential_inclusive_jet_pt_R0.4_20to30:
    data: data/Data_ATLAS_PbPb5020_inclusive_jet_RAA_R04_20-30_2015.dat
  atlas_PbPb5020exponential_inclusive_jet_pt_R0.4_30to40:
    data: data/Data_ATLAS_PbPb5020_inclusive_jet_RAA_R04_30-40_2015.dat
  atlas_PbPb5020exponential_inclusive_jet_pt_R0.4_40to50:
    data: data/Data_ATLAS_PbPb5020_inclusive_jet_RAA_R04_40-50_2015.dat
  cms_PbPb5020exponential_hadron_pt_ch_0to5:
    data: data/Data_CMS_PbPb5020_hadron_RAA_ch_0-5_2017.dat
    prediction_rows: "2:"
  cms_PbPb5020exponential_hadron_pt_ch_10to30:
    data: data/Data_CMS_PbPb5020_hadron_RAA_ch_10-30_2017.dat
    data_rows: "14:"
  cms_PbPb5020exponential_hadron_pt_ch_30to50:
    data: data/Data_CMS_PbPb5020_hadron_RAA_ch_30-50_2017.dat
    prediction_rows: "2:"
  cms_PbPb5020exponential_hadron_pt_ch_5to10:
    data: data/Data_CMS_PbPb5020_hadron_RAA_ch_5-10_2017.dat
    prediction_rows: "2:"
  cms_PbPb5020exponential_inclusive_jet_pt_R0.2_0to10:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R02_0-10_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.2_10to30:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R02_10-30_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.2_30to50:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R02_30-50_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.3_0to10:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R03_0-10_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.3_10to30:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R03_10-30_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.3_30to50:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R03_30-50_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.4_0to10:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R04_0-10_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.4_10to30:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R04_10-30_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.4_30to50:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R04_30-50_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.6_0to10:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R06_0-10_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.6_10to30:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R06_10-30_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.6_30to50:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R06_30-50_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.8_0to10:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R08_0-10_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.8_10to30:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R08_10-30_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R0.8_30to50:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R08_30-50_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R1.0_0to10:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R10_0-10_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R1.0_10to30:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R10_10-30_2015.dat
  cms_PbPb5020exponential_inclusive_jet_pt_R1.0_30to50:
    data: data/Data_CMS_PbPb5020_inclusive_jet_RAA_R10_30-50_2015.dat
  phenix_AuAu200exponential_hadron_pt_pi0_0to10:
    data: data/Data_PHENIX_AuAu200_hadron_RAA_pi0_0-10_2013.dat
    prediction_rows: "8:"
  phenix_AuAu200exponential_hadron_pt_pi0_10to20:
    data: data/Data_PHENIX_AuAu200_hadron_RAA_pi0_10-20_2013.dat
  phenix_AuAu200exponential_hadron_pt_pi0_20to30:
    data: data/Data_PHENIX_AuAu200_hadron_RAA_pi0_20-30_2013.dat
  phenix_AuAu200exponential_hadron_pt_pi0_30to40:
    data: data/Data_PHENIX_AuAu200_hadron_RAA_pi0_30-40_2013.dat
  phenix_AuAu200exponential_hadron_pt_pi0_40to50:
    data: data/Data_PHENIX_AuAu200_hadron_RAA_pi0_40-50_2013.dat
    prediction_rows: "8:"
  star_AuAu200exponential_hadron_pt_ch_0to5:
    data: data/Data_STAR_AuAu200_hadron_RAA_ch_0-5_2003.dat
  star_AuAu200exponential_hadron_pt_ch_10to20:
    data: data/Data_STAR_AuAu200_hadron_RAA_ch_10-20_2003.dat
  star_AuAu200exponential_hadron_pt_ch_20to30:
    data: data/Data_STAR_AuAu200_hadron_RAA_ch_20-30_2003.dat
  star_AuAu200exponential_hadron_pt_ch_30to40:
    data: data/Data_STAR_AuAu200_hadron_RAA_ch_30-40_2003.dat
  star_AuAu200exponential_inclusive_chjet_pt_R0.2_0to10:
    data: data/Data_STAR_AuAu200_inclusive_chjet_RAA_R02_0-10_2011.dat
  star_AuAu200exponential_inclusive_chjet_pt_R0.4_0to10:
    data: data/Data_STAR_AuAu200_inclusive_chjet_RAA_R04_0-10_2011.dat
