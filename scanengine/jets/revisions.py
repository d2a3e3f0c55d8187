"""The revisions of the code that makes and counts events. Each measure states its own.

Raise one whenever a change alters the sums of any batch, so that no store mixes old and new events.
"""

REVISIONS = {
    "counting": 1,  # events/: the choice of particles, the histograms and their sums
    "jet finding": 1,  # events/: clustering, and the subtraction of holes
    "event files": 2,  # events/: the readers, and the pooling of jobs
    "generator": 6,  # generator/, partons/, qhat.py, the brick and the vacuum
    "other processes": 2,  # generator/: what the lines under `pythia` can add to hard QCD
    "jetscape conventions": 3,  # partons/jetscape/, and all else that only they use
    "hydro media": 1,  # medium/: the built-in hydrodynamics and its look-up
    "recorded media": 2,  # medium/: VISHNU and MUSIC files and their look-up
    "jetscape": 1,  # jetscape/: the XML, seeds and hydro events that a batch is given
}
