# A toy quenching model, calibrated to pseudo-data. Run: scan submit study.yaml
name: toy                   # the store will be toy.zarr
seed: 1

parameters:                 # each range is the design's box and a uniform prior
  strength: {range: [0, 2]} # the pseudo-data were made with strength 0.8
  power: {range: [0, 1]}    # and power 0.4

derived:                    # stored with the posterior
  loss_at_100: 1.5 * strength * (100 / 20) ** power
labels:                     # names for figures; $...$ is set as mathematics
  loss_at_100: mean emission at 100 GeV (GeV)

design: {points: 50}        # raise it later, and only the new points are run

simulator: {kind: python, function: "model.py:simulate"}

sampling: {batches: 20, events: 2000}   # batches per design point; events per batch

observables:
  raa: {data: raa.dat}      # a JETSCAPE table, a CSV file or a HEPData table

closure:                    # each point in turn plays the data; the best setting is then used
  kernels: [rbf, matern52, rbf+white, matern52+white]
  n_pc: [1, 2, 3, 4]

analyses:                   # predictive bands, evidence, tension, pulls and Sobol indices need no key
  variants:                 # how stable is the posterior?
    fractions: [0.33]       # with a third of the events
    noise: [0.05]           # with noise added to the predictions
    lengths: [0, .inf]      # with the systematic error uncorrelated, or fully correlated
  bands:                    # any formula over a grid, before and after the data
    loss:
      formula: 1.5 * strength * (pT / 20) ** power
      x: pT
      range: [10, 200]
      label: mean energy of an emission (GeV)
      x_label: $p_T$ (GeV)
