"""The one YAML loader, for studies, cluster profiles and HEPData tables.

libyaml parses the text into PyYAML's nodes, which know their lines. `load` turns them into Python
values. Readers of tables take the nodes themselves, in which every number keeps its spelling.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from scanengine.errors import InputError
from scanengine.formats.text import at, quoted

MAX_DEPTH = 32
# Aliases can blow a small file up without bound, so entries are counted with aliases expanded.
MAX_SETTINGS = 200_000
MAX_TABLE_ENTRIES = 20_000_000

# Unquoted values mean what YAML 1.2 says. PyYAML's own rules are those of YAML 1.1, in which
# 1e-3 is text, `no` is false, 010 is eight and 04:00:00 is a number.
_UNQUOTED: dict[str, Callable[[str], Any]] = {
    r"|~|null|Null|NULL": lambda _: None,
    r"true|True|TRUE|false|False|FALSE": lambda text: text.lower() == "true",
    r"[-+]?\d[\d_]*": lambda text: int(text.replace("_", "")),
    r"[-+]?0(b[01_]+|o[0-7_]+|x[\da-fA-F_]+)": lambda text: int(text.replace("_", ""), 0),
    r"[-+]?(\d[\d_]*\.?|\.\d)[\d_]*([eE][-+]?\d+)?": lambda text: float(text.replace("_", "")),
    r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)": lambda text: float(text.replace(".", "")),
}


class _Loader(yaml.CSafeLoader):  # type: ignore[misc]
    depth = 0

    def resolve(self, kind: type[Node], value: str | None, implicit: Any) -> str:
        if kind is not ScalarNode:
            return "tag:yaml.org,2002:map" if kind is MappingNode else "tag:yaml.org,2002:seq"
        if not implicit[0]:
            return "tag:yaml.org,2002:str"
        return "tag:yaml.org,2002:merge" if value == "<<" else "unquoted"

    def descend_resolver(self, parent: Node, index: object) -> None:
        """Count the levels, because libyaml's recursion would overflow the stack."""
        if self.depth > MAX_DEPTH:
            raise error_at(parent, f"the nesting is over {MAX_DEPTH} levels deep")
        self.depth += 1

    def ascend_resolver(self) -> None:
        self.depth -= 1

    def construct_unquoted(self, node: Node) -> Any:
        rules = (rule for form, rule in _UNQUOTED.items() if re.fullmatch(form, node.value))
        return next(rules, str)(node.value)

    def check(self, node: Node, limit: int, sizes: dict[Node, int]) -> int:
        """Refuse repeated keys and more than `limit` entries, apply `<<`, and count the entries."""
        if isinstance(node, ScalarNode):
            return 1
        if node in sizes:
            return sizes[node]
        children = node.value
        if is_mapping := isinstance(node, MappingNode):
            entries = {}
            for key, value in node.value:
                name = key.value
                if not (isinstance(name, str) and name.isalpha()) and as_text(key)[:1].isdigit():
                    name = self.construct_unquoted(key)
                if name in entries:  # 1 and 1.0 are the same key.
                    raise error_at(key, f"duplicate key {quoted(key.value)}", "Keep one of them.")
                entries[name] = value
            children = entries.values()
        size = 1
        for child in children:
            size += 1 if type(child) is ScalarNode else self.check(child, limit, sizes)
        sizes[node] = size
        if size > limit:
            raise error_at(node, f"with its aliases expanded this has more than {limit:,} entries")
        if is_mapping and "<<" in entries:
            self.flatten_mapping(node)
        return size


_Loader.add_constructor("unquoted", _Loader.construct_unquoted)


@contextmanager
def _loader(text: str, name: object) -> Iterator[_Loader]:
    """Provide a loader of `text` whose errors name the file `name` and the line."""
    stream = io.StringIO(text)
    stream.name = str(name)
    fix = "Indent with spaces, close brackets, and put text with * : # or \\ in single quotes."
    try:
        yield _Loader(stream)
    except yaml.MarkedYAMLError as error:
        start = error.context_mark
        context = f" {error.context} from line {start.line + 1}" if start else ""
        where = at(name, error.problem_mark.line + 1)
        raise InputError(where, f"invalid YAML: {error.problem}{context}", fix) from None
    except RecursionError:
        raise InputError(name, "is nested without end", "Remove the loop.") from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise InputError(name, f"invalid YAML: {' '.join(str(error).split())}", fix) from None


def load(text: str, name: object = "YAML") -> Any:
    """Return the content of a file of settings as Python values. Messages call the file `name`."""
    with _loader(text, name) as loader:
        if (root := loader.get_single_node()) is None:
            return None
        loader.check(root, MAX_SETTINGS, {})
        return loader.construct_document(root)


def compose(text: str, name: object) -> list[Node]:
    """Return the root node of each document in `text`. Messages call the file `name`."""
    with _loader(text.replace("\xa0", " "), name) as loader:  # as pasted from a web page
        roots = []
        while loader.check_node():
            roots.append(loader.get_node())
            loader.check(roots[-1], MAX_TABLE_ENTRIES, {})
        return roots


def line_of(text: str, keys: Sequence[str]) -> int | None:
    """Return the line of the entry at `keys`, or of the nearest enclosing one that is written."""
    node, line = next(iter(compose(text, "YAML")), None), None
    for key in keys:
        entries = {}
        if isinstance(node, MappingNode):
            entries = {name.value: (name, value) for name, value in node.value}
        elif isinstance(node, SequenceNode):
            entries = {str(i): (item, item) for i, item in enumerate(node.value)}
        if key not in entries:
            break
        line, node = entries[key][0].start_mark.line + 1, entries[key][1]
    return line


def error_at(node: Node, found: str, fix: str = "Correct the file at this line.") -> InputError:
    """Return an error that names the file and line of `node`."""
    return InputError(at(node.start_mark.name, node.start_mark.line + 1), found, fix)


def as_text(node: Node | None) -> str:
    """Return a single value as it is spelt, or '' if it is absent or null."""
    if node is None or (node.value in ("~", "null") and not node.style):
        return ""
    if not isinstance(node.value, str):
        raise error_at(node, "here is a list or mapping where one value belongs")
    return node.value


def as_list(node: Node | None) -> list[Node]:
    """Return the items of a list. An absent or empty value has none."""
    if isinstance(node, SequenceNode):
        return list(node.value)
    if isinstance(node, MappingNode) or as_text(node):
        raise error_at(node, "here belongs a list")
    return []


def as_mapping(node: Node | None) -> dict[str, Node]:
    """Return the entries of a mapping by their keys. An absent or empty value has none."""
    if isinstance(node, MappingNode):
        return {key.value: value for key, value in node.value}
    if isinstance(node, SequenceNode) or as_text(node):
        raise error_at(node, "here belongs a mapping of keys to values")
    return {}
