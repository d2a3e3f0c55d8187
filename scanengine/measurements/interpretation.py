"""What a table's errors mean. Whatever its labels, words and numbers leave open is a question."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scanengine.arrays import Bools, Ints
from scanengine.errors import suggest
from scanengine.formats.series import Series
from scanengine.formats.text import quoted
from scanengine.measurements import blanks, composition, labels, magnitudes, remarks, stated, totals
from scanengine.measurements.columns import Column, gather, lone_number, matching, may_be_no_error
from scanengine.measurements.entry import ObservableEntry
from scanengine.measurements.questions import Question, as_yaml, setting, treatments
from scanengine.measurements.sources import UncertaintySource, make_source, override, sized
from scanengine.measurements.vocabulary import RESCALES
from scanengine.study.observables import GivenAs, SourceSettings

_UNSET = SourceSettings()
_UNITS: dict[GivenAs, str] = {
    "absolute": "the numbers have the units of the values",
    "percent": "they are percentages of the values",
    "fraction": "they are fractions of the values",
    "variance": "they are squares of errors",
    "bounds": "they are the ends of the error bars",
}


@dataclass
class Interpretation:
    """The sources of `series`, from the file called `file`. Only the rows `used` are judged.

    `faults` has, by row, what is wrong with a source that is not ignored, and `lines` has the line
    of such a source if it is not that of the row. `kept` are the rows of `data_rows`.
    """

    entry: ObservableEntry
    file: str
    series: Series
    used: Bools
    kept: Ints
    questions: list[Question] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)
    lines: dict[int, int] = field(default_factory=dict)

    def sources(self) -> list[UncertaintySource]:
        """Return the table's sources, then those that it states in words, then the study's own."""
        columns = gather(self.series, self.entry.settings.errors)
        said, unsized = stated.read(self.series)
        names = [(c.name, *c.labels) for c in columns] + [(s.label,) for s in said]
        chosen, added = self._settings([*names, (remarks.KEY,), (blanks.KEY,)], len(columns))
        blanks_are_settled = chosen.pop().treatment == "ignore"
        remarks_are_settled = chosen.pop().treatment == "ignore"
        listed = [self._source(c, own, columns) for c, own in zip(columns, chosen, strict=False)]
        counted = [c for c, s in zip(columns, listed, strict=True) if s.treatment != "ignore"]
        self._judge_blanks(counted, blanks_are_settled)
        self._ask_about_sizes(columns, listed, chosen)
        value, parts = self.series.value, self._parts(names[: len(columns)], chosen)
        resolved = totals.resolve(listed, parts, self.used, self.questions)
        self._ask_about_labels(listed, resolved, chosen)
        for statement, own in zip(said, chosen[len(columns) :], strict=True):
            if question := stated.add(statement, own, resolved, added, value, self.used):
                self.questions.append(question)
        unsized = [remark for remark in unsized if not remarks.read_order(remark, resolved)]
        resolved += added
        if unsized and self.used.any() and not (remarks_are_settled or self.entry.has_matrix):
            bare = [
                column.name
                for column, source, own in zip(columns, listed, chosen, strict=False)
                if (column.bare & self.used & (source.shift != 0)).any()
                and source.treatment != "ignore"
                and not (own.given_as or labels.says_percent(column.labels[0]))
            ]
            self.questions += remarks.ask(unsized, resolved, bare, self.series)
        return resolved

    def _judge_blanks(self, columns: Sequence[Column], are_settled: bool) -> None:
        """Ask about rows without any systematic error. A plain table may leave no other blank."""
        blank, matrix = blanks.find(self.series, columns, self.file), self.entry.settings.covariance
        is_replaced = matrix is not None and not matrix.replaces
        if (blank & self.used).any() and not (are_settled or is_replaced):
            self.questions.append(blanks.ask(blank & self.used, self.kept))
        fix = "Give the uncertainty, or 0 if it does not apply to this bin."
        for column in (c for c in columns if c.form in ("plain", "jetscape")):
            is_empty = np.isnan(column.plus) & np.isnan(column.minus) & ~blank
            for row in np.flatnonzero(is_empty).tolist():
                if row not in self.faults:
                    self.faults[row] = f"this row has a value but no {quoted(column.name)}", fix
                    self.lines |= {row: column.line} if column.line else {}

    def _is_asked(self, label: str) -> bool:
        lines = (line for question in self.questions for line in question.readings.values())
        return any(setting(label, "") in line for line in lines)

    def _ask_about_labels(
        self,
        listed: Sequence[UncertaintySource],
        resolved: Sequence[UncertaintySource],
        chosen: Sequence[SourceSettings],
    ) -> None:
        """Judge each source that counts, as far as the study has not said what it is."""
        series, used = self.series, self.used
        counted = [
            (source, own)
            for source, final, own in zip(listed, resolved, chosen, strict=False)
            if final.treatment != "ignore" and source.shift[used].any()
        ]
        correlates = used.sum() > 1 and not self.entry.has_matrix
        for source, own in counted:
            others = [other for other, _ in counted if other is not source]
            if own.includes is None:
                self.questions += composition.ask_about_a_sum(source, others, used)
            is_open = correlates and not (own.has_treatment or own.includes is not None)
            if is_open and "total" not in source.kind and not self._is_asked(source.label):
                self.questions += composition.ask_about_label(source, others, series, used)
        unset = [source for source, own in counted if own is _UNSET]
        self.questions += composition.ask_about_pairs(unset, series, used)

    def _ask_about_a_factor(self, column: Column, columns: Sequence[Column]) -> None:
        """Ask about an error that may be a multiple of one standard deviation."""
        label, title, number = column.name, self.series.name, lone_number(column, columns)
        power = labels.power_of_ten(column.labels[0])
        sigmas = labels.sigmas(f"{number}% CL" if 90 <= number < 100 else label)
        units = {labels.split_unit(each)[1] for each in (column.labels[0], title)} - {""}
        if power and power != labels.power_of_ten(title):
            found, factors = "has a power of ten", [10**power, 10**-power, 1]
        elif len(units) > 1 and column.form == "plain":
            found, factors = f"has another unit than {quoted(title)}", [1e-3, 1e3, 1]
        elif sigmas != 1:
            found, factors = "may be wider than one sigma", [1 / sigmas, 1]
        else:
            return
        why = "one standard deviation is {:.4g} times the number".format
        readings = {why(each): setting(label, f"{{factor: {each:.4g}}}") for each in factors}
        self._ask(f"{quoted(label)} {found}", readings)

    def _settings(
        self, names: Sequence[Sequence[str]], listed: int
    ) -> tuple[list[SourceSettings], list[UncertaintySource]]:
        """Return the study's settings for each source of the table, and the sources it adds."""
        chosen, added, entries = [_UNSET] * len(names), [], self.entry.settings.errors
        for key, exported in self.series.treatments.items():
            for i in matching(names, key):
                chosen[i] = SourceSettings(given_as="absolute", factor=1, includes=[], **exported)
        # A source's own name outranks a pattern.
        for key, own in sorted(entries.items(), key=lambda item: "*" not in item[0]):
            matches = matching(names, key)
            if own.size is not None and matches and matches[0] < listed:
                found = f"{self.file} already has this source"
                raise self.entry.error("errors", found, "Give the new one another name.", key)
            if own.size is not None and not matches:
                added.append(override(make_source(key, sized(own.size, self.series.value)), own))
            elif not matches and "*" not in key:
                fix = suggest(key, [n[0] for n in names]) + " A pattern with * may match nothing."
                raise self.entry.error("errors", f"{self.file} has no source '{key}'", fix, key)
            if own.other_side and not any(len(names[i]) > 2 for i in matches):
                fix = suggest(own.other_side, [n[-1] for n in names])
                found = f"{self.file} has no other side '{own.other_side}'"
                raise self.entry.error("errors", found, fix, key)
            for i in matches:
                chosen[i] = _overlaid(chosen[i], own)
        return chosen, added

    def _parts(
        self, names: Sequence[Sequence[str]], chosen: Sequence[SourceSettings]
    ) -> dict[int, list[int]]:
        """Return the parts of each total for which the study lists them."""
        parts: dict[int, list[int]] = {}
        for i, own in enumerate(chosen[: len(names)]):
            for key in (key for key in own.includes or () if not matching(names, key)):
                fix = suggest(key, [n[0] for n in names])
                raise self.entry.error("errors", f"{self.file} has no source '{key}'", fix)
            if own.includes is not None:
                parts[i] = sorted({j for key in own.includes for j in matching(names, key)} - {i})
        return parts

    def _ask(self, found: str, readings: dict[str, str]) -> None:
        self.questions.append(Question(found, readings))

    def _source(
        self, column: Column, chosen: SourceSettings, columns: Sequence[Column]
    ) -> UncertaintySource:
        name, value = column.name, self.series.value
        of_x = labels.is_of_x(name, tuple(axis.name for axis in self.series.axes))
        # In a plain table, a column named after x stands beside x, and not under the value.
        # But 'sys_pT' may be the error that the momentum scale gives to the value.
        is_beside_x = column.form == "plain" and "sys" not in labels.words(name)
        is_of_x = of_x == "yes" or (of_x == "perhaps" and is_beside_x)
        if chosen.treatment == "ignore" or (is_of_x and not chosen.has_treatment):
            return replace(make_source(name, column.shift(value)), treatment="ignore")
        asked = len(self.questions)
        shift = column.shift(value)
        matters = shift[self.used].any()
        if matters and chosen is _UNSET:
            self._ask_what_it_is(column, columns, of_x == "perhaps")
        if matters and not chosen.factor:
            self._ask_about_a_factor(column, columns)
        given_as = chosen.given_as or self._unit(column, columns, len(self.questions) == asked)
        if given_as == "variance":
            name = labels.without_unit(name, variance=True)
        self._note_faults(column, given_as)
        shift = shift if given_as == "absolute" else column.shift(value, given_as)
        return override(make_source(name, shift * (chosen.factor or 1)), chosen)

    def _note_faults(self, column: Column, given_as: GivenAs) -> None:
        name, faults = quoted(column.name), dict(column.faults)
        for row in np.flatnonzero(np.fmax(abs(column.plus), abs(column.minus)) > 1e150).tolist():
            faults[row] = "a value or uncertainty is infinite, or nearly", "Mend the row."
        for row in np.flatnonzero(column.plus < 0).tolist() if given_as == "variance" else ():
            faults[row] = f"{name} is negative", "Give the square of the error."
        self.faults = faults | self.faults
        self.lines = dict.fromkeys(faults if column.line else (), column.line or 0) | self.lines

    def _ask_what_it_is(self, column: Column, columns: Sequence[Column], perhaps_x: bool) -> None:
        name = column.name
        ignored = {"it is no uncertainty of the values": setting(name, "ignore")}
        side = labels.side_of(name) if len(column.labels) == 1 else None
        lone = [(c, labels.side_of(c.name)) for c in columns if len(c.labels) == 1 and side]
        opposite = [c for c, other in lone if side and other and other.is_upper != side.is_upper]
        value, is_plain = self.series.value, column.form == "plain"
        is_unknown = is_plain and may_be_no_error(column, columns, value, self.used)
        twin = next((c for c in columns if f"{c.name}.1" == name and is_plain), None)
        if perhaps_x or is_unknown or column.form == "neighbour":
            if len(column.labels) > 1:
                ignored[_UNITS["bounds"]] = setting(name, "{given_as: bounds}")
            found = f"{quoted(name)} may or may not be an uncertainty of the values"
            is_total = labels.kind_of(name) == "total"
            total = {"it is their total error": setting(name, "{given_as: absolute}")}
            self._ask(found, ignored | (total if is_total else treatments(name)))
        elif column.has_whole_sides or twin:  # pandas calls a second 'sys' column 'sys.1'.
            upper, lower = (column.labels[0], twin.labels[0]) if twin else column.labels
            apart = "uncorrelated" if labels.kind_of(name) == "statistical" else "length"
            readings = {
                "they are two sides": setting(upper, f"{{other_side: {as_yaml(lower)}}}"),
                "they are two errors": ", ".join(setting(one, apart) for one in (upper, lower)),
            }
            found = "may be the sides of one error" if twin else "have two sides each"
            self._ask(f"{quoted(upper)} and {quoted(lower)} {found}", readings)
        elif side and (side.is_upper if opposite else column.form != "hepdata"):
            pairs = {
                f"{quoted(c.name)} is its other side": setting(
                    column.labels[0], f"{{other_side: {as_yaml(c.labels[0])}}}"
                )
                for c in opposite
            }
            found = f"{quoted(name)} may be one side of an uncertainty, or a whole one"
            self._ask(found, pairs | treatments(name))

    def _unit(self, column: Column, columns: Sequence[Column], may_ask: bool) -> GivenAs:
        """Return what the label says that the numbers are, and ask if it could be otherwise."""
        label, value, is_hepdata = column.labels[0], self.series.value, self.series.is_published
        word = labels.variance_word(label)
        if word == "variance" or (word and not is_hepdata and labels.is_generic(column.name)):
            return "variance"
        is_percent = labels.says_percent(label)
        units: list[GivenAs] = []
        if not (column.bare & self.used & (abs(column.plus) > 0)).any():
            return "percent" if is_percent else "absolute"
        if any(labels.says_percent(other) != is_percent for other in column.labels):
            found = f"only one side of {quoted(column.name)} is in percent"
            raise self.entry.error("data", found, f"Give both one unit in {self.file}.")
        if is_percent:
            # HEPData's bare numbers are absolute by its format, whatever the label says.
            others = [c.shift(value) for c in columns if not labels.says_percent(c.labels[0])]
            is_sure = not is_hepdata or bool(
                others and magnitudes.dwarfs(column.shift(value), value, others, self.used)
            )
            if is_sure and not labels.says_percent(self.series.name):
                return "percent"
            units = ["percent", "absolute"]
            found = "could be a percentage of the value, or be in the value's own units"
        elif labels.says_relative(column.name, strictly=is_hepdata):
            units = ["fraction", "percent", "absolute"]
            found = "could be a fraction or a percentage"
        elif (word and not is_hepdata) or lone_number(column, columns) == 2:
            units, found = ["absolute", "variance"], "could be an error or its square"
        elif column.form == "plain" and any(map(RESCALES.match, labels.unknown_words(column.name))):
            units = ["absolute", "fraction", "variance"]
            found = "may be no standard deviation (give `factor` for a multiple of one)"
        elif column.encloses(value, self.used):
            units, found = ["bounds", "absolute"], "could be an error, or an end of the error bar"
        elif self._is_box(column, columns):
            # T_AA divides the values, so one number is its relative error. Ask all the same if it
            # leads the errors of a HEPData table. A campaign's copies are to load as they stand.
            size = (abs(column.shift(value)) * np.fmax(abs(value), 1))[self.used]
            others = [c.shift(value) for c in columns if labels.kind_of(c.name) == "other"]
            is_minor = is_hepdata and any((size < abs(other[self.used])).all() for other in others)
            if "taa" in labels.words(column.name) and (is_minor or column.form == "jetscape"):
                self.warnings.append(
                    f"{self.file}: {quoted(column.name)} is one number in all rows, so it is taken "
                    "as a fraction of the values. `given_as` confirms or changes that."
                )
                return "fraction"
            units = ["absolute", "fraction", "percent"]
            found = "is one number in all rows, so it could be a fraction of the values"
        if units and may_ask:
            self._ask(f"{quoted(label)} {found}", _unit_readings(column.name, units))
        return units[0] if units else "absolute"

    def _is_box(self, column: Column, columns: Sequence[Column]) -> bool:
        """Tell whether this is a global error that may be the box which a figure draws around 1."""
        series, shift = self.series, column.shift(self.series.value)
        if labels.kind_of(column.name) not in labels.GLOBAL_KINDS:
            return False
        # A plain table's numbers are absolute, but no scale is known to 0.5%.
        is_tiny = abs(shift).max() < 0.005 * np.nanmax(abs(series.value))
        is_open = bool(series.is_published or series.doi or (column.form == "plain" and is_tiny))
        return is_open and magnitudes.is_level(shift, series.value, [c.plus for c in columns])

    def _ask_about_sizes(
        self,
        columns: Sequence[Column],
        sources: Sequence[UncertaintySource],
        chosen: Sequence[SourceSettings],
    ) -> None:
        for i, row in magnitudes.implausible(sources, self.series.value, self.used):
            name, size, value = columns[i].name, abs(sources[i].shift[row]), self.series.value[row]
            is_settled = chosen[i].given_as or chosen[i].factor or self._is_asked(name)
            if columns[i].bare[row] and not is_settled:
                readings = _unit_readings(name, ["percent", "absolute"])
                readings |= _unit_readings(name, ["fraction"] if size < 1 else [])
                readings["it is no uncertainty of the values"] = setting(name, "ignore")
                self._ask(f"{quoted(name)} dwarfs its value: it is {size:g} on {value:g}", readings)


def _overlaid(earlier: SourceSettings, later: SourceSettings) -> SourceSettings:
    """Let a later entry replace the treatment as a whole, and each other key that it gives."""
    keys = ["given_as", "factor", "other_side", "includes", "size"]
    keys += [] if later.has_treatment else ["treatment", "length", "exponent", "shared"]
    kept = {key: getattr(earlier, key) for key in keys if getattr(later, key) is None}
    return later.model_copy(update=kept)


def _unit_readings(name: str, units: Sequence[GivenAs]) -> dict[str, str]:
    return {_UNITS[unit]: setting(name, f"{{given_as: {unit}}}") for unit in units}
