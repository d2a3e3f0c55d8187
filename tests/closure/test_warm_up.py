import pickle
import subprocess
import sys

FOLD = """
import pickle, sys
from scanengine import compiled
from scanengine.closure import warm_up

loaded, load = [], compiled._Cache.load_overload
compiled._Cache.load_overload = lambda self, *a: loaded.append(self._function) or load(self, *a)
warm_up.warm_up_companion()
early = len(loaded)

from scanengine.closure.fold import run_fold
from scanengine.inference.problem import Setting

run_fold(pickle.load(sys.stdin.buffer), Setting("noise-aware", "rbf", 2, 1), 7, [1, 2], replicas=1)
print(early, *(function.__name__ for function in loaded[early:]))
"""


def test_a_fold_needs_no_code_beyond_what_is_compiled_ahead(make_problem):
    problem = pickle.dumps(make_problem(noise=0.01))
    early, *late = subprocess.check_output([sys.executable, "-c", FOLD], input=problem).split()
    assert int(early) > 0 and late == []
