import sys
from pathlib import Path

import pytest

import unmurk.plugins
from unmurk import ARCHITECTURES, DEGRADATIONS, UnmurkError, discovery
from unmurk.cli import COMMANDS, main
from unmurk.discovery import load_plugins


def defining(name, registry="DEGRADATIONS"):
    return f"@unmurk.{registry}.register()\nclass {name}: pass\n"


def install(write, folder, module):
    write(f"{folder}/{module}-1.0.dist-info/METADATA", f"Name: {module}\nVersion: 1.0\n")
    write(f"{folder}/{module}-1.0.dist-info/entry_points.txt", f"[unmurk.plugins]\nanything = {module}\n")
    discovery.load_installed.cache_clear()


def test_a_file_loads_once_however_it_is_spelt(write):
    file = write("my plugins/é-net.py", defining("Mine"), head="\ufeffimport unmurk\r\n")
    load_plugins([file])
    first = DEGRADATIONS.find("Mine")
    load_plugins(["my plugins/../my plugins/é-net.py", "my plugins"])
    assert DEGRADATIONS.find("Mine") is first
    assert DEGRADATIONS.sources()["Mine"].file == str(file)


@pytest.mark.parametrize("is_package", [False, True])
def test_a_folder_loads_its_files_but_not_its_helpers(write, is_package):
    if is_package:
        write("folder/__init__.py", "")
    write("folder/first.py", "from ._shared import SIZE\n" + defining("First"))
    write("folder/second/__init__.py", defining("Second"))
    write("folder/_shared.py", "SIZE = 1")
    write("folder/_draft.py", defining("Draft"))
    write("folder/._first.py", "\0")
    write("folder/notes.txt", "not Python")
    load_plugins(["folder"])
    assert {"First", "Second", "Draft"} & set(DEGRADATIONS) == {"First", "Second"}
    assert not discovery.broken


def test_files_of_one_name_hide_neither_each_other_nor_a_library(write):
    load_plugins([write("a/colorsys.py", defining("FromA")), write("b/colorsys.py", defining("FromB"))])
    assert {"FromA", "FromB"} <= set(DEGRADATIONS)
    assert hasattr(__import__("colorsys"), "rgb_to_hsv")


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("def (", "SyntaxError"),
        ("raise RuntimeError('no luck')", "RuntimeError: no luck"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import good", "relatively: from . import good"),
    ],
)
def test_a_broken_plugin_is_reported_and_leaves_nothing(write, capsys, fault, report):
    bad = write("folder/bad.py", defining("Half") + fault)
    write("folder/good.py", defining("Good"))
    load_plugins(["folder"])
    warning = capsys.readouterr().err
    assert f"{bad}, line 4" in warning
    assert report in warning
    assert "Good" in DEGRADATIONS
    with pytest.raises(UnmurkError, match=r"(?s)Unknown degradation 'Half'.*bad\.py"):
        DEGRADATIONS.find("Half")


def test_a_broken_file_that_was_named_is_an_error_until_it_is_mended(write):
    with pytest.raises(UnmurkError, match=r"bad\.py.*ZeroDivisionError"):
        load_plugins([write("bad.py", "1 / 0"), write("good.py", defining("Good"))])
    assert "Good" in DEGRADATIONS
    load_plugins([write("bad.py", defining("Mended"))])
    assert "Mended" in DEGRADATIONS
    assert not discovery.broken


def test_a_broken_plugin_takes_its_helpers_with_it_but_not_its_neighbours(write):
    write("folder/bad.py", "from . import _part, good\n1 / 0")
    write("folder/_part.py", defining("Part"))
    write("folder/good.py", defining("Good"))
    load_plugins(["folder"])
    assert {"Part", "Good"} & set(DEGRADATIONS) == {"Good"}


@pytest.mark.parametrize(
    ("path", "message"),
    [("gone.py", "does not exist"), ("net.txt", "neither"), ("empty", "no Python files"), ("a.b.py", "Rename")],
)
def test_a_path_that_is_no_plugin(write, capsys, path, message):
    for name in ("net.txt", "empty/notes.txt", "a.b.py"):
        write(name, "")
    assert main(["info", "--plugin", path]) == 1
    error = capsys.readouterr().err
    assert path in error
    assert message in error


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_plugins(write, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--plugin", str(write("a.py", defining("A"))), f"--plugin={write('b.py', defining('B'))}", "-h"])
    assert {"A", "B"} <= set(DEGRADATIONS)
    assert "--plugin" in capsys.readouterr().out


def test_entry_points_load_and_a_broken_one_is_only_reported(write, capsys):
    write("site/sound_package.py", defining("Installed"))
    broken = write("site/broken_package.py", defining("Half") + "1 / 0")
    install(write, "site", "broken_package")
    install(write, "site", "sound_package")
    sys.path.append(str(broken.parent))
    assert {"Installed", "Half"} & set(DEGRADATIONS) == {"Installed"}
    assert "Half" not in ARCHITECTURES
    assert capsys.readouterr().err.count(f"{broken}, line 4") == 1


def test_the_packaged_folder_loads_and_cannot_replace_a_built_in(write, monkeypatch, capsys):
    write("packaged/dropped.py", defining("Dropped", "ARCHITECTURES"))
    usurper = write("packaged/usurper.py", defining("FreANet", "ARCHITECTURES"))
    monkeypatch.setattr(unmurk.plugins, "__path__", [str(usurper.parent)])
    discovery.load_installed.cache_clear()
    assert "Dropped" in ARCHITECTURES
    assert ARCHITECTURES.find("FreANet").__module__.startswith("unmurk.archs.")
    assert f"and in {usurper}" in capsys.readouterr().err


def test_nothing_in_the_working_directory_is_imported(write):
    for name in ("plugins/__init__.py", "plugins/stray.py", "stray_package.py"):
        write(name, "open('imported', 'w').close()")
    install(write, ".", "stray_package")
    sys.path.insert(0, "")  # as under `python -m unmurk`
    assert "NAFNet" in ARCHITECTURES
    assert not Path("imported").exists()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_fresh_worker_unpickles_a_plugin_and_finds_it_by_name(write, python, method):
    write("folder/doubler.py", "@unmurk.DEGRADATIONS.register()\nclass Doubler:\n  def __call__(self, x): return 2 * x")
    write("folder/by_name.py", defining("ByName"))
    script = """
        import multiprocessing, sys

        def work(degrade, plugins):
            unmurk.discovery.catch_up(plugins)
            return degrade(21), unmurk.DEGRADATIONS.find("ByName").__name__

        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            context.set_forkserver_preload(["unmurk"])
            unmurk.discovery.load_plugins(["folder/doubler.py", "folder/by_name.py"])
            with context.Pool(1) as pool:
                arguments = unmurk.DEGRADATIONS.find("Doubler")(), unmurk.discovery.loaded_paths
                print(*pool.apply_async(work, arguments).get(timeout=300))
    """
    assert python(write("script.py", script), method).stdout == "42 ByName\n"


def test_start_up_imports_only_what_it_needs(write, python):
    script = """
        import contextlib, sys
        import unmurk.cli

        with contextlib.suppress(SystemExit):
            unmurk.cli.main(["--help"])
        assert not {"torch", "numpy"} & set(sys.modules)
        unmurk.DEGRADATIONS.find("haze")
        assert "torch" not in sys.modules
        unmurk.create("NAFNet", width=2)
        with contextlib.suppress(unmurk.UnmurkError):
            unmurk.create("Misspelt")
        assert not {"basicsr", "torchvision", "spandrel", "torch._dynamo"} & set(sys.modules)
    """
    assert "restore" in python(write("script.py", script)).stdout
