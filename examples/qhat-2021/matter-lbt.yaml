# The five-parameter MATTER+LBT calibration of arXiv:2102.11337. See README.md for the folder `data`.
name: matter-lbt
seed: 1

parameters:                 # the design is in the sum and the share of A and C
  total: {range: [0, 1.5], column: "A+C", label: "$A+C$"}
  share: {range: [0, 1], column: "A/(A+C)", label: "$A/(A+C)$"}
  B: {range: [0, 20]}
  D: {range: [0, 20]}
  Q0: {range: [1, 4], column: Q, label: "$Q_0$ (GeV)"}

derived:
  A: total * share
  C: total * (1 - share)
  qhat: qhat_abcd(100, 0.3, A, B, C, D)   # q-hat / T^3 of a 100 GeV quark at T = 0.3 GeV

simulator: {kind: tables, path: data/MATTERLBT1}

observables:
  "*AuAu200*": {group: rhic}
  "*PbPb*": {group: lhc}
  # These files are named for charged hadrons, but PHENIX measured neutral pions.
  "PHENIX*_0to10_*": {label: "PHENIX Au–Au 200 GeV, 0–10%\n$\\pi^0$"}
  "PHENIX*_40to50_*": {label: "PHENIX Au–Au 200 GeV, 40–50%\n$\\pi^0$"}

labels:                     # for figures: derived quantities, groups, and the bands' constants
  qhat: '$\hat{q}/T^3$'
  rhic: RHIC
  lhc: LHC
  E: $p$ (GeV)
  T: $T$ (GeV)

emulator: {method: pca, kernel: matern52+white, n_pc: 3, split: system}

closure:
  n_pc: [1, 2, 3, 4, 5]
  groups: all               # Delta from RHIC alone and from the LHC alone

analyses:
  variants:                 # posteriors; the groups are those of `closure`
    lengths: [0, 0.1, 0.4, .inf]
    discrepancy: true
  bands:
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
    qhat_T_10GeV:           # at the energy of the JET Collaboration's values, arXiv:1312.5003
      formula: qhat_abcd(E, T, A, B, C, D)
      x: T
      range: [0.16, 0.8]
      at: {E: 10}
      label: '$\hat{q}/T^3$'
      x_label: $T$ (GeV)
      published:            # their 1.2 +- 0.3 and 1.9 +- 0.7 GeV^2/fm, over T^3
        - {label: JET Collaboration, x: 0.37, y: 4.7, error: 1.2}
        - {label: JET Collaboration, x: 0.47, y: 3.6, error: 1.3}
