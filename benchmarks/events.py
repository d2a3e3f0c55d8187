"""Reading and analysing event files, beside pandas, pyarrow, pyhepmc and FastJet's own classes.

python benchmarks/events.py [GIGABYTES]    (the size of the file for the memory test, default 1)

The comparison with pyarrow is left out unless it is installed.
"""

import gzip
import re
import sys
from functools import partial
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from subprocess import check_output
from tempfile import TemporaryDirectory

import fastjet
import numpy as np
import pandas as pd
import pyhepmc

from scanengine.jets.events import rows
from scanengine.jets.events.counting import count
from scanengine.jets.events.files import EventFile, analyse
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.measures.spectrum import Spectrum
from timing import cpu_seconds, reference_data, row

JETSCAPE_MS = 25.0  # per pp event, with version 3.7.1
# The child reports its own peak: that of `wait4` includes the parent's memory before `exec`.
CHILD = """
import sys
from pathlib import Path
from events import HISTOGRAMS, analyse
analyse(Path(sys.argv[1]), HISTOGRAMS)
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""


def histogram(low, high, **measure):
    edges = np.geomspace(low, high, 13)
    return Histogram(Spectrum(**measure), edges[:-1], edges[1:])


# The Delta paper's five data sets.
HISTOGRAMS = {
    "hadrons": histogram(5, 400, species="charged", eta=1),
    "D": histogram(5, 50, species="D", y=0.5),
    "atlas": histogram(100, 1000, species="jets", radius=0.4, y=2.8),
    "alice 0.2": histogram(40, 140, species="jets", radius=0.2, eta=0.5, leading_track=5),
    "alice 0.4": histogram(60, 140, species="jets", radius=0.4, eta=0.3, leading_track=7),
}


def enlarge(sample, path, megabytes):
    """Repeats a real file's events under new numbers; returns how many there are."""
    head, *events = re.split(rb"#\tEvent\t\d+", sample.read_bytes())
    events[-1], mark, trailer = events[-1].partition(b"#\tsigmaGen")
    total = round(megabytes * 1e6 / sum(map(len, events))) * len(events)
    with path.open("wb") as file:
        file.write(head)
        file.writelines(b"#\tEvent\t%d%b" % (i + 1, events[i % len(events)]) for i in range(total))
        file.write(mark + trailer)
    return total


def plain_reader(path):
    with path.open() as file:
        particles = []
        for line in file:
            if line[0] == "#":
                particles = []
            else:
                particles.append(list(map(float, line.split()[1:])))


def our_rows(text):
    most = len(text) // 14
    columns = np.empty(most, np.int32), np.empty(most, np.int32), np.empty((most, 4))
    notes = np.empty((most, 3), np.int64), np.empty(most, np.int64)
    return rows.parse(np.frombuffer(text, np.uint8), *columns, *notes)[0]


def pandas_rows(text, sep):
    types = dict.fromkeys((1, 2), "int32") | dict.fromkeys((3, 4, 5, 6), "float64")
    options = {"comment": "#", "header": None, "usecols": list(types), "dtype": types}
    return len(pd.read_csv(BytesIO(text), sep=sep, **options))


def pyarrow_rows(text):
    """The events' headers hold no blank, so pyarrow skips them as rows of one column."""
    from pyarrow import BufferReader, csv

    types = dict.fromkeys("bc", "int32") | dict.fromkeys("defg", "float64")
    return csv.read_csv(
        BufferReader(text),
        csv.ReadOptions(column_names=list("abcdefg"), use_threads=False),
        csv.ParseOptions(delimiter=" ", quote_char=False, invalid_row_handler=lambda _: "skip"),
        csv.ConvertOptions(column_types=types, include_columns=list(types)),
    ).num_rows


def against_libraries(name, text):
    """Ours accepts any blanks and tabs, and also notes where each event begins."""
    parsers = {
        "pandas, single blanks": partial(pandas_rows, text, " "),
        "pandas, any blanks": partial(pandas_rows, text, r"\s+"),
    }
    if find_spec("pyarrow"):
        parsers["pyarrow, single blanks"] = partial(pyarrow_rows, text)
    for library, parse in parsers.items():
        assert parse() == our_rows(text)
        ratio = cpu_seconds(parse, 5) / cpu_seconds(partial(our_rows, text), 5)
        row(f"rows, against {library}: {name}", ratio, "times")


def read(path):
    for _ in EventFile(path):
        pass


def library_reader(path):
    """The HepMC3 library only parses here, and selects no particles."""
    with pyhepmc.io.ReaderAscii(str(path)) as reader:
        while reader.read_event(pyhepmc.GenEvent()) and not reader.failed():
            pass


def cluster_directly(events):
    """The two radii on all particles, one event at a time, without cuts or histograms."""
    definitions = [fastjet.JetDefinition(fastjet.antikt_algorithm, r) for r in (0.2, 0.4)]
    for momenta in np.split(events.momentum[:, [1, 2, 3, 0]], events.offsets[1:-1]):
        particles = [fastjet.PseudoJet(*momentum) for momentum in momenta.tolist()]
        for definition in definitions:
            fastjet.ClusterSequence(particles, definition).inclusive_jets(40)


def speed(sample, path, megabytes):
    events = enlarge(sample, path, megabytes)
    name = f"{sample.name.partition('_final')[0]}, {events} events"
    analyse(path, HISTOGRAMS)
    ours, theirs = cpu_seconds(lambda: read(path), 5), cpu_seconds(lambda: plain_reader(path), 3)
    rate = f"{path.stat().st_size / ours / 1e6:.0f} MB/s"
    row(
        f"reading, against split and float: {name}", theirs / ours, "times", at_least=3, detail=rate
    )
    against_libraries(name, path.read_bytes())
    cost(f"reading and analysis: {name}", path, events)


def cost(what, path, events):
    ms = 1e3 * cpu_seconds(lambda: analyse(path, HISTOGRAMS), 3) / events
    row(what, 100 * ms / JETSCAPE_MS, "% of 25 ms", at_most=5, detail=f"{ms:.3f} ms an event")


def other_forms(samples, folder):
    events = enlarge(samples / "pp5020_final_state_hadrons.dat", path := folder / "pp.dat", 10)
    first = next(iter(EventFile(path)))
    ours = cpu_seconds(lambda: count(first, HISTOGRAMS), 5)
    theirs = cpu_seconds(lambda: cluster_directly(first), 2)
    detail = f"{1e3 * ours / len(first):.3f} ms an event"
    row("analysis alone, against FastJet event by event", theirs / ours, "times", detail=detail)
    path.write_bytes(gzip.compress(path.read_bytes(), 6))
    cost("reading and analysis: pp5020, gzipped", path, events)
    text = gzip.decompress((samples / "pp5020.hepmc.gz").read_bytes())
    head, *showers = re.split(rb"\nE \d+", text)
    showers[-1], mark, trailer = showers[-1].partition(b"\nHepMC::Asciiv3-END")
    numbered = (b"\nE %d%b" % each for each in enumerate(showers * 50))
    path.write_bytes(b"".join([head, *numbered, mark, trailer]))
    cost("reading and analysis: pp5020, HepMC3 with whole showers", path, 500)
    ratio = cpu_seconds(lambda: library_reader(path), 3) / cpu_seconds(lambda: read(path), 3)
    row("reading HepMC3, against pyhepmc", ratio, "times", at_least=1)


def memory(sample, path, gigabytes):
    peaks = []
    for megabytes in (50, 1000 * gigabytes):
        enlarge(sample, path, megabytes)
        command = [sys.executable, "-c", CHILD, path]
        peaks.append(int(check_output(command, cwd=Path(__file__).parent).split()[-1]) / 1024)
    detail = f"{peaks[1]:.0f} and {peaks[0]:.0f} MB"
    what = f"peak memory, a file of {gigabytes:g} GB against one of 50 MB"
    row(what, peaks[1] / peaks[0], "times", at_most=1.1, detail=detail)


if __name__ == "__main__":
    samples = reference_data() / "jetscape" / "samples"
    with TemporaryDirectory() as name:
        path = Path(name, "events.dat")
        for run, megabytes in [
            ("pp5020", 1),
            ("pp5020", 30),
            ("brick_recoil", 10),
            ("pp5020_weighted_v3", 10),
        ]:
            speed(samples / f"{run}_final_state_hadrons.dat", path, megabytes)
        other_forms(samples, Path(name))
        if gigabytes := float(sys.argv[1]) if sys.argv[1:] else 1:
            memory(samples / "pp5020_final_state_hadrons.dat", path, gigabytes)
