import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import amiss

SOURCE = Path(amiss.__file__).parent
LAYERS = """
    passwords errors immutable tally wording formulas cells parts row_rules codebook table findings progress threads
    knowledge files engines rules stats checks plans views
    report auditing batches detectors estimators cli __main__
""".split()


def module_of(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_of(path): path for path in SOURCE.rglob("*.py") if path != SOURCE / "__init__.py"}


def imports(module):
    """The modules of ours that one imports, wherever in the file."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "amiss":
            base = node.module.split(".")[1:]
            for alias in node.names:
                inner = ".".join([*base, alias.name])
                found.add(inner if inner in MODULES else ".".join(base))
    return found - {""}


def test_a_layer_imports_only_those_before_it():
    def rank(module):
        return LAYERS.index(module.split(".")[0])

    assert [(module, used) for module in MODULES for used in imports(module) if rank(used) > rank(module)] == []


def test_there_are_no_import_cycles():
    order = TopologicalSorter({module: imports(module) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def type_names(path):
    """The classes and aliases that a file defines, less the underscore of private ones."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ClassDef):
            yield node.name.lstrip("_")
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
            yield node.target.id.lstrip("_")


def test_the_name_of_a_type_means_one_thing():
    homes = defaultdict(list)
    for module, path in MODULES.items():
        for name in type_names(path):
            homes[name].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_every_public_name_loads():
    assert [name for name in amiss.__all__ if not getattr(amiss, name).__doc__] == []
