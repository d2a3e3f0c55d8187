# The calibration of arXiv:2307.09641 (the Delta paper) at full size. See README.md.
name: delta-2023
seed: 1

parameters:                 # Table 1
  alpha_s: {range: [0.1, 0.5], label: '$\alpha_s^{\rm eff}$'}
  Q_s: {range: [1.5, 4], label: $Q_s$ (GeV)}
  c1: {range: [1, 10], label: $c_1$}
  c2: {range: [50, 300], label: $c_2$}

design: {points: 50}

simulator:                  # all else is this paper's by default
  kind: jets
  conventions: jetscape     # the model as the authors ran it; `papers` has the printed equations
  medium: {count: 400, eta_over_s_slope: 1.1, zeta_over_s: 0.052}

# 7 bins of pT-hat x 115 batches x 500 events: about 400,000 events a point
sampling: {batches: 115, events: 500, reference_batches: 1150}

observables:
  "*": {system: PbPb5020 0-10%, x_range: [7, .inf]}
  "alice_*": {experiment: ALICE}
  cms_hadrons:
    data: {hepdata: ins1496050, version: 2, table: Table 14}
    measure: {species: charged, eta: 1.0}
    experiment: CMS
    group: hadrons
  alice_D:
    data: {hepdata: ins1669819, version: 1, table: Table 29}
    measure: {species: D, y: 0.5}
    group: D
  atlas_jets:
    data: {hepdata: ins1673184, version: 1, table: Table 19}
    measure: {species: jets, radius: 0.4, y: 2.8}
    experiment: ATLAS
    errors: {"*TAA*": {given_as: fraction}}   # the record gives its 0.87% as a bare 0.0087
    group: jets
  alice_jets_R02:
    data: {hepdata: ins1755387, version: 1, table: Table 30}
    measure: {species: jets, radius: 0.2, eta: 0.5, leading_track: 5}
    group: jets
  alice_jets_R04:
    data: {hepdata: ins1755387, version: 1, table: Table 31}
    measure: {species: jets, radius: 0.4, eta: 0.3, leading_track: 7}
    group: jets
  cms_jets:                 # shown in Fig. 11, but not fitted
    data: {hepdata: ins1848440, version: 1, table: Figure 7-3, column: 1}
    measure: {species: jets, radius: 0.4, eta: 2.0}
    experiment: CMS
    fit: false

labels: {D: D mesons}

emulator: {method: pca, kernel: rbf+white, n_pc: 5}   # the paper's choice

closure:                    # Figs. 5 and 7-9, and the appendix
  kernels: [rbf, matern52, matern32, rbf+white, matern52+white, matern32+white]
  n_pc: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  groups: all
  fractions: [0.33]         # Figs. 14 and 15

analyses:
  variants:                 # Fig. 13 follows the groups of `closure`
    noise: [0.05]
  bands:                    # Fig. 12
    H:
      formula: virtuality_factor(Q, Q_s, c1, c2)
      x: Q
      range: [1, 10]
      label: $H(Q^2)$
      x_label: $Q$ (GeV)
