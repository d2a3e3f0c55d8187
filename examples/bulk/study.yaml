# JETSCAPE's soft-sector calibration (arXiv:2011.01430) for PbPb at 2.76 TeV: 485 design points,
# 17 parameters and 110 bins, in CSV tables.
# The tables go in data/ beside this file; README.md says where they are public.
name: bulk
seed: 1

parameters:  # the ranges of PbPb2760_prior
  norm: {range: [10, 20], label: '$N$'}
  trento_p: {range: [-0.7, 0.7], label: '$p$'}
  sigma_k: {range: [0.3, 2], label: '$\sigma_k$'}
  nucleon_width: {range: [0.5, 1.5], label: '$w$ (fm)'}
  dmin3: {range: [0, 4.913], label: '$d_\mathrm{min}^3$ (fm$^3$)'}
  tau_R: {range: [0.3, 2], label: '$\tau_R$ (fm/$c$)'}
  alpha: {range: [-0.3, 0.3], label: '$\alpha$'}
  T_eta: {range: [0.13, 0.3], column: eta_over_s_T_kink_in_GeV, label: '$T_\eta$ (GeV)'}
  a_low: {range: [-2, 1], column: eta_over_s_low_T_slope_in_GeV, label: '$a_\mathrm{low}$'}
  a_high: {range: [-1, 2], column: eta_over_s_high_T_slope_in_GeV, label: '$a_\mathrm{high}$'}
  eta_kink: {range: [0.01, 0.2], column: eta_over_s_at_kink, label: '$(\eta/s)_\mathrm{kink}$'}
  zeta_max: {range: [0.01, 0.2], column: zeta_over_s_max, label: '$(\zeta/s)_\mathrm{max}$'}
  T_zeta: {range: [0.12, 0.3], column: zeta_over_s_T_peak_in_GeV, label: '$T_\zeta$ (GeV)'}
  w_zeta: {range: [0.025, 0.15], column: zeta_over_s_width_in_GeV, label: '$w_\zeta$ (GeV)'}
  lambda_zeta: {range: [-0.8, 0.8], column: zeta_over_s_lambda_asymm, label: '$\lambda_\zeta$'}
  b_pi: {range: [2, 8], column: shear_relax_time_factor, label: '$b_\pi$'}
  Tswitch: {range: [0.13, 0.165], label: '$T_\mathrm{sw}$ (GeV)'}

simulator:
  kind: tables
  path: data
  design: PbPb2760_design
  predictions: PbPb2760_simulation
  data: PbPb2760_experiment

observables:
  "*": {system: PbPb2760, x_label: centrality (%)}
  dET_deta: {y_label: '$dE_\mathrm{T}/d\eta$ (GeV)'}
  "d*": {group: yields}
  "*pT*": {group: momenta}
  "v?2": {group: flow}
