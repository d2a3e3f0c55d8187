"""What a table leaves open, put to the user with the study's line for each possible reading."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from scanengine.errors import InputError


class Question(NamedTuple):
    """`readings` has the entries of `errors` for each meaning that the table could have.

    `way_out` is a whole line of the study that avoids the question.
    """

    found: str
    readings: dict[str, str]
    way_out: str = ""


def setting(label: str, value: str) -> str:
    """Write one entry of `errors`, so that any label survives YAML."""
    return f"{as_yaml(label)}: {value}"


def as_yaml(labels: str | list[str]) -> str:
    """Quote a label, or a list of them."""
    return json.dumps(labels, ensure_ascii=False)


def treatments(label: str) -> dict[str, str]:
    """Return the readings of a source whose correlation is not known."""
    return {
        "it varies from bin to bin": setting(label, "uncorrelated"),
        "it is correlated between nearby bins": setting(label, "length"),
        "it moves all bins together": setting(label, "full"),
    }


def holding(total: str, parts: dict[str, list[str]]) -> dict[str, str]:
    """Return the readings of a total. `parts` has what it holds, for each of them."""
    return {why: setting(total, f"{{includes: {as_yaml(own)}}}") for why, own in parts.items()}


def refusal(
    where: object, observable: str, questions: Sequence[Question], has_answers: bool
) -> InputError:
    """Return the error that asks all of one table's questions."""
    lines = [f"Paste the line that is right under the observable '{observable}':"]
    for number, question in enumerate(questions):
        if number:
            lines.append(f"Also, {question.found}. Add one of these to the same `errors`:")
        lines += [f"    errors: {{{entry}}}  # {why}" for why, entry in question.readings.items()]
        lines += [f"    {question.way_out}"] if question.way_out else []
    if has_answers:  # A line that replaced an earlier answer would bring back its question.
        lines.append(
            "Keep what `errors` says already. Two answers on one label join, as in "
            "{given_as: absolute, treatment: full}."
        )
    return InputError(where, questions[0].found, "\n".join(lines))
