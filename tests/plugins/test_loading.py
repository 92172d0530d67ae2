"""A plug-in's hash covers all source files that it may import."""

import sys
from pathlib import Path

import pytest

from gfsbench.experiments.suite import make_suite
from gfsbench.plugins import loading
from tests.errors import raises_input_error

# The body of a plug-in function, and the file that it imports.
STATIC_IMPORTS = {
    "import my_helper; return my_helper.SCALE": "my_helper.py",
    "from my_helper import SCALE; return SCALE": "my_helper.py",
    "import my_relay; return my_relay.scale()": "my_helper.py",
    "from my_package import inner; return inner.SCALE": "my_package/inner.py",
    "import my_package.inner; return my_package.SCALE": "my_package/__init__.py",
    "from my_package.relay import scale; return scale()": "my_package/inner.py",
    "from my_namespace.deep.inner import SCALE; return SCALE": "my_namespace/deep/inner.py",
    "import importlib; return importlib.import_module('my_helper').SCALE": "my_helper.py",
    "from importlib import import_module as get; return get('my_helper').SCALE": "my_helper.py",
}
INNER_PATH = "my_package/inner.py"
DYNAMIC_IMPORTS = {
    "name = 'my_' + 'helper'; return __import__(name).SCALE": "my_helper.py",
    "import importlib; return importlib.import_module('.inner', 'my_package').SCALE": INNER_PATH,
    "return __import__('my_package', fromlist=['inner']).inner.SCALE": INNER_PATH,
}


@pytest.fixture(autouse=True)
def user_directory(tmp_path, monkeypatch):
    """Create user modules in a directory whose name resembles `site-packages`."""
    (directory := tmp_path / "my-packages").mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setattr(loading, "_loaded_sources", {})
    for path in {*STATIC_IMPORTS.values(), "my_unrelated.py"}:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text("SCALE = 1\n")
    forwarder_source = "def scale():\n    from {} import SCALE\n    return SCALE\n"
    Path("my_relay.py").write_text(forwarder_source.format("my_helper"))
    Path("my_package/relay.py").write_text(forwarder_source.format(".inner"))
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.mark.parametrize(("body", "imported_path"), (STATIC_IMPORTS | DYNAMIC_IMPORTS).items())
def test_fingerprint_covers_function_level_imports(body, imported_path):
    def get_fingerprint():
        return loading.compute_fingerprint("selector", "my_plugin:score")

    Path("my_plugin.py").write_text(f"def score():\n    {body}\n")
    initial_hash = get_fingerprint()
    assert loading.load_plugin("selector", "my_plugin:score")() == 1
    assert get_fingerprint() == initial_hash  # as in a worker after its first run
    if body in STATIC_IMPORTS:
        Path("my_unrelated.py").write_text("SCALE = 3\n")
        assert get_fingerprint() == initial_hash
    Path(imported_path).write_text("SCALE = 2\n")
    assert get_fingerprint() != initial_hash
    assert loading.load_plugin("selector", "my_plugin:score")() == 2


@pytest.mark.parametrize(("body", "imported_path"), STATIC_IMPORTS.items())
def test_pickle_name_covers_function_level_imports(body, imported_path):
    exec(f"def score():\n    {body}\n", namespace := {"__name__": "__main__"})
    score = namespace["score"]
    initial_hash = loading.serialize_plugin(score, score)
    assert score() == 1
    assert loading.serialize_plugin(score, score) == initial_hash
    Path(imported_path).write_text("SCALE = 2\n")
    assert loading.serialize_plugin(score, score) != initial_hash


def test_fingerprint_does_not_execute_imports():
    Path("my_plugin.py").write_text("def score():\n    import my_helper, my_broken, my_absent\n")
    Path("my_helper.py").write_text("open('ran', 'w')\n")
    Path("my_broken.py").write_text("def (:\n")
    initial_hash = loading.compute_fingerprint("selector", "my_plugin:score")
    Path("my_broken.py").write_text("")
    assert loading.compute_fingerprint("selector", "my_plugin:score") != initial_hash
    assert not Path("ran").exists()


def test_make_suite_rejects_shadowed_plugin_module():
    for directory in map(Path, "ab"):
        directory.mkdir()
        (directory / "my_plugin.py").write_text("def score(evidence): ...")
    suite = {"grid": {"selector": "my_plugin:score"}}
    make_suite(suite, directory=Path("a"))
    with raises_input_error("duplicate_plugin_module", module="my_plugin"):
        make_suite(suite, directory=Path("b"))
