"""The program that a companion of the driver's threads runs."""

import gc
import pickle
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from scanengine.cluster.task import call


def serve(connection: Connection) -> None:
    """Prepare, and then answer each task with its result."""
    gc.disable()  # Imports and numba make many lasting objects.
    path, prepare = connection.recv()
    sys.path += [entry for entry in path if entry not in sys.path]
    pickle.loads(prepare)()
    gc.freeze()
    gc.enable()
    connection.send(None)
    common = b""
    while True:
        changed, item = connection.recv()
        common = changed or common
        connection.send(call(common, item, 0.0))


if __name__ == "__main__":
    with suppress(Exception):  # The driver meets the same fault itself, and reports it.
        serve(Connection(int(sys.argv[1])))
