"""What the measures and the tables say of each observable, for the labels of its figures."""

from scanengine.inputs import Inputs, Simulation


def descriptions(inputs: Inputs) -> dict[str, dict[str, str]]:
    """Return the root's attribute `descriptions`. No result depends on it."""
    words = {
        name: {"experiment": data.experiment, "centrality": data.centrality}
        for name, data in inputs.data.items()
    }
    if isinstance(simulation := inputs.origin, Simulation):
        for system in simulation.systems:
            for name, labels in () if simulation.is_reference(system) else system.labels.items():
                words[name] = words.get(name, {}) | dict(labels)
    known = {name: {key: text for key, text in own.items() if text} for name, own in words.items()}
    return {name: own for name, own in known.items() if own}
