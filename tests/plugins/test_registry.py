import re
from importlib import import_module

import pytest

import unmurk
from unmurk import ARCHITECTURES, DEGRADATIONS, UnmurkError
from unmurk.discovery import load_plugins
from unmurk.discovery.registry import REGISTRIES


@pytest.mark.parametrize(
    ("name", "home"), [("FreANet", "freanet"), ("SwinIR", "(?i:basicsr)"), ("NAFNet", "nafnet.py")]
)
def test_a_clash_names_both_sources_and_changes_nothing(write, name, home):
    text = f"unmurk.ARCHITECTURES.register('Innocent', '{name}')(dict)"
    with pytest.raises(UnmurkError, match=rf"'{name}' is defined twice: in \S*{home}\S* and in .*mine\.py"):
        load_plugins([write("folder/mine.py", text).parent])
    assert re.search(home, ARCHITECTURES.sources()[name].file)
    assert "Innocent" not in ARCHITECTURES


def test_a_built_in_with_a_common_name_gives_way_to_one_plugin(write):
    ours, text = unmurk.LOSSES["SSIMLoss"], "unmurk.LOSSES.register('SSIMLoss')(dict)\n"
    with pytest.raises(UnmurkError, match="ZeroDivisionError"):
        load_plugins([write("broken.py", text + "1 / 0")])
    assert unmurk.LOSSES["SSIMLoss"] is ours
    load_plugins([write("mine.py", text)])
    assert unmurk.LOSSES["SSIMLoss"] is dict
    with pytest.raises(UnmurkError, match=r"mine\.py and in .*other\.py"):
        load_plugins([write("other.py", text.replace("dict", "list"))])


def test_two_classes_of_one_file_cannot_share_a_name(write):
    text = "".join(f"@unmurk.DEGRADATIONS.register('twin')\nclass {name}: pass\n" for name in "AB")
    with pytest.raises(UnmurkError, match="'twin' is defined twice"):
        load_plugins([write("twins.py", text)])


def test_a_notebook_cell_may_run_again():
    cell = {"__name__": "notebook", "DEGRADATIONS": DEGRADATIONS}
    for version in (1, 2):
        exec(f"@DEGRADATIONS.register()\nclass Edited: version = {version}", cell)
    assert DEGRADATIONS.find("Edited").version == 2


def test_a_broken_plugin_leaves_earlier_names_alone(write):
    exec("@DEGRADATIONS.register()\nclass Earlier: pass", {"__name__": "not_imported", "DEGRADATIONS": DEGRADATIONS})
    with pytest.raises(UnmurkError):
        load_plugins([write("bad.py", "1 / 0")])
    assert "Earlier" in DEGRADATIONS


def test_a_decorator_with_no_parentheses_is_explained(write):
    with pytest.raises(UnmurkError, match="parentheses"):
        load_plugins([write("bare.py", "@unmurk.DEGRADATIONS.register\nclass Bare: pass")])


def test_names_of_basicsr_are_defended_before_it_is_imported(write, python):
    script = """
        import sys
        try:
            @unmurk.ARCHITECTURES.register()
            class SwinIR: pass
        except unmurk.UnmurkError as error:
            print(error)

        @unmurk.ARCHITECTURES.register()
        class Early: pass

        assert "basicsr" not in sys.modules
        from basicsr.utils.registry import ARCH_REGISTRY
        assert ARCH_REGISTRY.get("SwinIR").__module__ == "basicsr.archs.swinir_arch"
        assert ARCH_REGISTRY.get("Early") is Early
    """
    message = python(write("script.py", script)).stdout
    assert "in BasicSR" in message
    assert "script.py" in message


def test_the_names_listed_for_basicsr_are_those_that_it_registers():
    import_module("basicsr")
    for registry in REGISTRIES:
        registered = {name for name, source in registry._sources.items() if source.is_basicsr}
        assert registered == set(registry._basicsr_sources)
        assert bool(registered) == bool(registry.basicsr_name)


def test_the_decorator_of_basicsr_registers_for_both(write):
    head = "from basicsr.utils.registry import ARCH_REGISTRY\n"
    file = write("theirs.py", "@ARCH_REGISTRY.register()\nclass Theirs: pass", head)
    load_plugins([file])
    assert isinstance(import_module("basicsr.archs").build_network({"type": "Theirs"}), ARCHITECTURES.find("Theirs"))
    assert ARCHITECTURES.sources()["Theirs"].file == str(file)
    with pytest.raises(UnmurkError, match=r"famamba.* and in .*usurper\.py"):
        load_plugins([write("usurper.py", "@ARCH_REGISTRY.register()\nclass FAMamba: pass", head)])


def test_a_name_that_basicsr_suffixes_is_found_without_the_suffix():
    assert ARCHITECTURES.find("SRVGGNetCompact").__module__ == "basicsr.archs.srvgg_arch"


def test_basicsr_is_repaired_when_it_was_imported_first(write, python):
    script = """
        import sys, torchvision.transforms.functional
        sys.modules["torchvision.transforms.functional_tensor"] = torchvision.transforms.functional
        from basicsr.archs import build_network
        import unmurk

        print(build_network({"type": "RRDBNet", "num_in_ch": 3, "num_out_ch": 3, "scale": 1, "num_block": 1}).traits)
    """
    assert "size_multiple=4" in python(write("script.py", script, head="")).stdout
