# The calibration of arXiv:2307.09641 in small: MATTER + LBT in central PbPb collisions, simulated
# from scratch in a few minutes. Run: scan submit study.yaml
#
# The three tables are PSEUDO-DATA, not measurements. This generator made them at
# alpha_s = 0.3, Q_s = 2.2, c1 = 6 and c2 = 150, so the posterior should cover these values.
name: jets                  # the store will be jets.zarr
seed: 1

parameters:                 # each sets the generator's setting of the same name
  alpha_s: {range: [0.1, 0.5], label: '$\alpha_s$'}   # coupling to the medium
  Q_s: {range: [1.5, 4], label: $Q_s$ (GeV)}          # virtuality at which LBT takes over
  c1: {range: [1, 10], label: $c_1$}                  # how fast q-hat falls with virtuality
  c2: {range: [50, 300], label: $c_2$}

design: {points: 24}        # raise it later, and only the new points are run

simulator:
  kind: jets
  conventions: jetscape     # the model as JETSCAPE runs it; `papers` has the printed equations
  mpi: false                # for speed; JETSCAPE has multi-parton interactions, so remove this later
  medium: {count: 16}       # fluctuating hydrodynamic histories; the paper has 400

sampling:                   # there are 6 bins of pT-hat, which follow from the observables
  batches: 2                # for each point and bin; raise it later for smaller errors
  events: 80                # in a batch
  reference_batches: 40     # pp, which all points share

observables:                # each is an R_AA
  "*": {system: PbPb5020 0-10%}
  hadrons:
    data: pseudo_hadrons.dat    # or a measurement: {hepdata: ins1496050, table: Table 14}
    measure: {species: charged, eta: 1.0}
    group: hadrons
  D_mesons:
    data: pseudo_D_mesons.dat
    measure: {species: D, y: 1.0}
    group: D
  jets:
    data: pseudo_jets.dat
    measure: {species: jets, radius: 0.4, y: 2.0}
    group: jets

closure:                    # each point in turn plays the data
  groups: [hadrons, D, jets]    # what does each kind of observable constrain?

analyses:
  bands:
    H:
      formula: virtuality_factor(Q, Q_s, c1, c2)
      x: Q
      range: [1, 10]
      label: $H(Q^2)$
      x_label: $Q$ (GeV)
