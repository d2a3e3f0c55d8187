# MATTER+LBT 1, as calibrated in arXiv:2102.11337 (the q-hat paper), at full size. See README.md.
name: matter-lbt-1
seed: 1

parameters:
  total: {range: [0, 1.5], label: $A+C$}
  share: {range: [0, 1], label: $A/(A+C)$}
  B: {range: [0, 20]}
  D: {range: [0, 20]}
  Q_s: {range: [1, 4], label: $Q_0$ (GeV)}

derived:
  A: total * share
  C: total * (1 - share)

design: {points: 70}

simulator:
  kind: jets
  conventions: jetscape     # as in the authors' runs; README.md has the printed equations
  stages: matter+lbt
  qhat: abcd
  recoil_energy: 8          # softer partons make no hadron that is measured here
  lowest_energy: 3
  isr: false                # leading order, with CTEQ5L and EPS09
  mpi: false
  pythia: ["PDF:pSet = 2", "BeamRemnants:primordialKT = off"]
  nuclear_pdf: true
  hadronisation: folded
  pt_hat:                   # without initial-state radiation, no hadron is harder than pT-hat
    200: [8, 16, 32, .inf]
    2760: [8, 16, 32, 64, 128, .inf]
    5020: [8, 16, 32, 64, 128, .inf]
  medium: {initial: glauber, averaged: true, free_streaming: 0, eos: s95p-pce, stop_temperature: 0.165}

# For each point and system: 3 or 5 bins of pT-hat x 200 batches x 10,000 events
sampling: {batches: 200, events: 10000, reference_batches: 1000}

observables:
  "*": {x_range: [8, 104]}
  "phenix_*": {measure: {species: pi0, eta: 0.35}, experiment: PHENIX, group: rhic, x_range: [9, .inf]}
  "atlas_*": {measure: {species: charged, eta: 2.0}, experiment: ATLAS, group: lhc}
  "cms_*": {measure: {species: charged, eta: 1.0}, experiment: CMS, group: lhc}
  phenix_central:
    data: {hepdata: ins1127262, version: 2, table: Figure 11, column: 1}
    system: AuAu200 0-10%
  phenix_peripheral:
    data: {hepdata: ins1127262, version: 2, table: Figure 11, column: 5}
    system: AuAu200 40-50%
  atlas_central:
    data: {hepdata: ins1360290, version: 2, table: Table 33}
    system: PbPb2760 0-5%
  atlas_peripheral:
    data: {hepdata: ins1360290, version: 2, table: Table 37}
    system: PbPb2760 30-40%
  cms_central:
    data: {hepdata: ins1496050, version: 2, table: Table 14}
    system: PbPb5020 0-10%
  cms_peripheral:
    data: {hepdata: ins1496050, version: 2, table: Table 11}
    system: PbPb5020 30-50%

emulator: {method: pca, kernel: matern52+white, n_pc: 3, split: system}

closure:                    # Figs. 3-5
  n_pc: [1, 2, 3, 4, 5]
  groups: all               # also gives the posteriors from RHIC alone and the LHC alone

labels: {E: $p$ (GeV), T: $T$ (GeV)}

analyses:
  variants: {lengths: [0.1, 0.4]}
  bands:                    # Figs. 10, 13 and 16
    qhat_T:
      formula: qhat_abcd(E, T, A, B, C, D)
      x: T
      range: [0.16, 0.8]
      at: {E: 100}
      label: '$\hat{q}/T^3$'
      x_label: $T$ (GeV)
    qhat_p:
      formula: qhat_abcd(E, T, A, B, C, D)
      x: E
      range: [5, 200]
      at: {T: 0.3}
      label: '$\hat{q}/T^3$'
      x_label: $p$ (GeV)
