"""A Sphinx extension that writes the gallery and a page for each env."""

import shutil
from pathlib import Path

from envcore.evaluation.running.loading import short_name
from envcore.toolkit.hosting import REGISTRY
from envcore.toolkit.pages import read_page

DOCS = Path(__file__).parent
SIMULATORS = {
    "pusht": ("Push-T", "pusht"),
    "playground": ("MuJoCo Playground", "playground"),
    "brax": ("Brax", "brax"),
    "metaworld": ("Meta-World", "manipulation"),
    "aloha": ("ALOHA", "manipulation"),
    "libero": ("LIBERO", "libero"),
    "carla": ("CARLA", "carla"),
    "isolated": ("Any other env", "isolated"),
}
FEW = 4  # a page with fewer tasks shows them first
HEADS = {2: ["Index or shape", "Meaning"], 3: ["Option", "Default", "Meaning"]}


def image_of(env_id: str) -> str:
    file = f"images/gallery/{env_id}.jpg"
    return f"![{short_name(env_id)}](../{file})" if (DOCS / file).exists() else ""


def table(rows: list[list[str]], heads: list[str]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def page_of(infos: list, simulator: str, guide: str) -> str:
    """Write the page of ids that differ in nothing but their task."""
    names, sections = [short_name(info.id) for info in infos], read_page(infos[0].id)
    title = ", ".join(names) if len(names) < FEW else f"{simulator}: {names[0]} to {names[-1]}"
    tasks = {info.id: read_page(info.id)["Task"][0] for info in infos}
    tail = []
    if len(infos) == 1:
        parts = [f"# {title}", image_of(infos[0].id), f"`{infos[0].id}`. {tasks[infos[0].id]}"]
    else:
        is_shared = len(set(tasks.values())) == 1
        rows = [
            [image_of(i.id), f"`{i.id}`", i.description if is_shared else tasks[i.id]]
            for i in infos
        ]
        parts = [f"# {title}", sections["Task"][0] * is_shared]
        tail = ["```{rubric} Tasks\n```", table(rows, ["", "Id", "Task"])]
        if len(infos) < FEW:
            parts, tail = parts + tail[1:], []
    for heading, (text, cells) in list(sections.items())[1:]:
        parts += [f"```{{rubric}} {heading}\n```", text]
        if cells:
            coded = [[*(f"`{one}`" for one in row[:-1]), row[-1]] for row in cells]
            parts.append(table(coded, HEADS[len(coded[0])]))
    return "\n\n".join([*parts, *tail, f"See also [the guide](../{guide}.md).\n"])


def write_pages(_) -> None:
    shutil.rmtree(folder := DOCS / "envs", ignore_errors=True)
    folder.mkdir()
    index = ["# Gallery of envs", "Click a task for its observations, actions, reward and options."]
    for plugin, (title, guide) in SIMULATORS.items():
        (infos,) = (one.catalog.envs for one in REGISTRY.working() if one.name == plugin)
        alike, files = {}, {}
        for info in infos:
            alike.setdefault(repr({**read_page(info.id), "Task": None}), []).append(info)
        for group in alike.values():
            file = f"{plugin}-{short_name(group[0].id)}.md"
            (folder / file).write_text(page_of(group, title, guide), encoding="utf-8")
            files |= {info.id: file for info in group}
        tiles = "".join(f"- [{image_of(i.id)} {short_name(i.id)}]({files[i.id]})\n" for i in infos)
        listing = "\n".join(dict.fromkeys(files.values()))
        index += [f"## {title}", f"```{{container}} gallery\n{tiles}```"]
        index.append(f"```{{toctree}}\n:hidden:\n\n{listing}\n```")
    (folder / "index.md").write_text("\n\n".join(index), encoding="utf-8")


def setup(app) -> None:
    app.connect("builder-inited", write_pages)
