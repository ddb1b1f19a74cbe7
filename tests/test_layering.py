"""Which part of the source may import what."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TRAINING = ROOT / "models" / "training"


def sources(package):
    return sorted((ROOT / package).rglob("*.py"))


def imported_packages(path):
    """Those imported inside functions too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def importers(paths, packages):
    return [path for path in paths if imported_packages(path) & packages]


def test_models_never_imports_streams():
    assert importers(sources("streams"), {"models"})
    assert importers(sources("models"), {"streams", "faust", "aiokafka"}) == []


def test_only_training_imports_torch_or_sklearn():
    users = importers(sources("models") + sources("streams"), {"torch", "sklearn"})
    assert users
    assert [path for path in users if not path.is_relative_to(TRAINING)] == []


def test_the_rest_of_models_loads_neither_by_way_of_training():
    paths = [path.relative_to(ROOT) for path in sources("models") if not path.is_relative_to(TRAINING)]
    modules = [".".join(path.with_suffix("").parts) for path in paths if path.stem != "__init__"]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    loaded = set(result.stdout.split())
    assert "models.forecasters.trained" in loaded
    assert loaded & {"torch", "sklearn", "streams"} == set()
