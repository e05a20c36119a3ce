"""Compares stored runs with the first of them: `envcore.compare`."""

import warnings

from envcore.errors import OptionError
from envcore.evaluation.comparing.contenders import Contender, read_run
from envcore.evaluation.comparing.one_task import Pairing, chosen_metric, compare_contenders
from envcore.evaluation.comparing.sides import Dirs, has_file, sides_of
from envcore.evaluation.comparing.suites import compare_suites, read_suites
from envcore.evaluation.storing.listings import SUITE
from envcore.toolkit.aliases import JsonObject


def compare(dirs: Dirs, metric: str | None = None) -> JsonObject:
    """Compare each run with the first, on the seeds that they share.

    A difference is later minus first. For `success` its 95% interval is Bonett and Price's, and
    its p-value exact McNemar's. For a number they are a mean's and a sign-flip test's. Where
    either side is a group, both also allow for the differences between runs. What sets the runs
    apart, such as other env settings, is listed in `warnings`, and raised as warnings too.

    Args:
        dirs: The folders of runs, sweeps or suites, or groups of those as `"NAME=DIR,DIR"`. Or a
            dict from each name to its folder or folders.
        metric: A column of the rows. By default `success` if every run has it, else `return`.

    Returns:
        What `envcore compare --json` prints: `metric`, `is_rate`, `runs`, `warnings`, and
            `comparisons`, with `difference`, `ci95`, `p_value`, `p_holm` and `notes` for each
            later run. For suites that is the overall result, and `tasks` and `groups` map each id
            and each group to the same of their own.

    Raises:
        DataError: A folder is no run's, is damaged or is unfinished; a group's runs differ in
            their env; runs share no seed; or suites have other tasks.
        OptionError: There are fewer than two runs, or one lacks the metric.
    """
    result, _ = compare_with_pairings(dirs, metric)
    for text in result["warnings"]:
        warnings.warn(text, stacklevel=2)
    return result


def compare_with_pairings(dirs: Dirs, metric: str | None) -> tuple[JsonObject, list[Pairing]]:
    """Compare as `compare` does, and also return the paired scores of one task, for plots."""
    sides, wanted = sides_of(dirs), [metric] if metric else ["success", "return"]
    if any(has_file(path, SUITE) for side in sides for path in side.paths):
        return compare_suites(read_suites(sides, wanted), metric), []
    contenders = [
        Contender(side.name, [read_run(path, wanted) for path in side.paths], side.swept)
        for side in sides
    ]
    if len(contenders) < 2:
        raise OptionError(
            "compare needs two or more runs or groups, or the folder of a sweep or a suite."
        )
    metric = chosen_metric([run for one in contenders for run in one.runs], metric)
    result, pairings = compare_contenders(contenders, metric)
    for entry, side in zip(result["runs"], sides, strict=True):
        entry["label"] = side.label
        entry |= {"point": side.point, "step": side.step} if side.point else {}
    return result, pairings
