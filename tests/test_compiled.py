"""The cache of machine code, tried on a small package in fresh processes."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import scanengine
from scanengine import compiled

SOURCE = Path(scanengine.__file__).parent
FILES = {
    "__init__.py": "",
    "constants.py": "import numpy as np\nOFFSET = 1\nTABLE = np.array([10])\n",
    "helpers.py": """
from demo import constants
from scanengine.compiled import inner
@inner
def shifted(x):
    return x + 100 + constants.TABLE[0]
""",
    "loops.py": """
from demo import helpers
from demo.constants import OFFSET
from scanengine.compiled import jit
@jit
def total(x):
    return helpers.shifted(x) + OFFSET
""",
    "apart.py": "from scanengine.compiled import jit\n@jit\ndef same(x):\n    return x\n",
}
REPORT = """
from demo.loops import total
from demo.apart import same
print((total(0), same(0), [f.__name__ for f in (total, same) if f.stats.cache_misses]))
"""
BOTH = ["total", "same"]


@pytest.fixture
def package(tmp_path):
    (tmp_path / "demo").mkdir()
    for name, text in FILES.items():
        (tmp_path / "demo" / name).write_text(text)
    return tmp_path


def start(folder, script=REPORT, **variables):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    command = [sys.executable, "-B", "-c", script]
    return subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True)


def result(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return ast.literal_eval(output)


def run(*arguments, **variables):
    return result(start(*arguments, **variables))


def edit(path, old, new, seconds_older=0):
    before = path.stat()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns - seconds_older * 10**9))


def code_files(folder):
    return [file for file in folder.glob("cache/*/*") if file.suffix != ".lock"]


def copy_of_the_source(folder):
    shutil.copytree(SOURCE, folder / "scanengine", ignore=shutil.ignore_patterns("__pycache__"))
    return folder / "scanengine"


def test_an_edit_recompiles_what_depends_on_it_whatever_the_files_times(package):
    assert run(package) == (111, 0, BOTH)
    edit(package / "demo/helpers.py", "100", "200")
    assert run(package) == (211, 0, ["total"])
    edit(package / "demo/constants.py", "OFFSET = 1", "OFFSET = 2", seconds_older=1000)
    assert run(package) == (212, 0, ["total"])
    edit(package / "demo/constants.py", "[10]", "[20]")
    assert run(package) == (222, 0, ["total"])
    assert len(code_files(package)) == 2


def test_a_process_that_outlives_an_edit_leaves_no_stale_code(package):
    late_edit = "import demo.loops\nopen('demo/constants.py', 'a').write('OFFSET = 2')\n"
    assert run(package, late_edit + REPORT)[0] == 111
    assert run(package)[0] == 112


def test_processors_compile_at_once_into_one_folder_and_each_finds_its_own(package):
    kinds = [{}, {"NUMBA_CPU_NAME": "generic"}]
    processes = [start(package, **kind) for kind in kinds * 2]
    values, _, compiled_here = zip(*map(result, processes), strict=True)
    assert values == (111,) * 4
    assert sum(map(len, compiled_here)) == 4, "each function is compiled once for each processor"
    assert len(code_files(package)) == 4
    assert [run(package, **kind) for kind in kinds] == [(111, 0, [])] * 2


def test_files_that_are_cut_short_or_that_others_can_write_are_not_loaded(package):
    run(package)
    first, second = code_files(package)
    first.write_bytes(first.read_bytes()[:-10])
    second.chmod(0o666)
    assert run(package) == (111, 0, BOTH)


def test_the_folder_is_the_first_that_only_this_user_can_write(tmp_path, monkeypatch):
    choose, name = compiled._folder.__wrapped__, f"scanengine-{os.geteuid()}"
    (tmp_path / "blocked").touch()  # even root can make no folder within a file
    monkeypatch.setattr(compiled, "__file__", str(tmp_path / "blocked/compiled.py"))
    monkeypatch.setattr(compiled.tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for parent in ("chosen", "home/.cache", "temporary"):
        assert choose() == tmp_path / parent / name
        choose().chmod(0o770)
    assert choose() is None
    (tmp_path / "temporary" / name).rmdir()
    (tmp_path / "temporary" / name).symlink_to(tmp_path)
    assert choose() is None


def test_code_runs_without_any_folder(package):
    script = "from scanengine import compiled\ncompiled._folder = lambda: None\n" + REPORT
    assert run(package, script) == (111, 0, BOTH)


ROOT_OF_A_TILE = """
import numpy as np
from scanengine.emulation.probe import first_root
print((first_root(np.full(64, 9.0)).item(), len(first_root.stats.cache_misses)))
"""
PROBE = """
from scanengine.compiled import jit
from {module} import load, root, store
@jit
def first_root(values):
    store(root(load(values, 0)), values, 0)
    return values[:1]
"""


def test_an_edit_to_the_tiles_reaches_their_users(tmp_path):
    source = copy_of_the_source(tmp_path)
    (tiles,) = source.rglob("tiles.py")
    module = ".".join(tiles.relative_to(tmp_path).with_suffix("").parts)
    (source / "emulation/probe.py").write_text(PROBE.format(module=module))
    assert [run(tmp_path, ROOT_OF_A_TILE) for _ in range(2)] == [(3.0, 1), (3.0, 0)]
    edit(tiles, '"sqrt"', '"fabs"')
    assert run(tmp_path, ROOT_OF_A_TILE) == (9.0, 1)


COUNT_A_PION_OF_STATUS_2 = """
from numpy import array as a
from scanengine.jets.events.loops import PT, locate
pid, status, momentum = a([211], "i4"), a([2], "i4"), a([[5.0, 5, 0, 0]])
print((locate(pid, status, momentum, pid, a([12], "i4"))[:, PT] > 0).sum())
"""


def test_an_upgrade_of_a_constant_reaches_the_event_analysis(tmp_path):
    source = copy_of_the_source(tmp_path)
    assert run(tmp_path, COUNT_A_PION_OF_STATUS_2) == 0
    edit(source / "jets/events/record.py", "DECAYED = 2", "DECAYED = 3")
    assert run(tmp_path, COUNT_A_PION_OF_STATUS_2) == 1


def own_compilations(text):
    """The lines that reach numba's compiling decorators or ask for its cache."""
    decorators = {"jit", "njit", "vectorize", "guvectorize", "cfunc", "register_jitable"}
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.ImportFrom(module=str(module), names=names) if module.startswith("numba"):
                if decorators & {alias.name for alias in names}:
                    yield node.lineno
            case ast.Attribute(value=ast.Name("numba"), attr=name) if name in decorators:
                yield node.lineno
            case ast.keyword("cache", ast.Constant(True)) | ast.Attribute(attr="enable_caching"):
                yield node.lineno


def test_no_other_module_compiles_or_caches_with_numba():
    control = "from numba import njit\nnumba.jit(f)\njit(cache=True)"
    assert sorted(own_compilations(control)) == [1, 2, 3]
    found = {path for path in SOURCE.rglob("*.py") if any(own_compilations(path.read_text()))}
    assert found == {SOURCE / "compiled.py"}
