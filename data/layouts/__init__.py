"""What each benchmark's download looks like, as data. Register another with `unmurk.LAYOUTS.add(name, Layout(...))`.

All patterns are regular expressions over lower-case text. A path is written `/folder/folder/stem`, with no extension.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..pairing import Pairing, pair_names

TRAIN = r"/train(ing|_set|_data|\d+|_indoor|_outdoor)?/"
TEST = r"/test(ing|_set|_data|_indoor|_outdoor)?/"


@dataclass(frozen=True)
class Split:
    path: str = ""
    """Found in the path of each degraded image. Of several splits, the match that ends last wins; "" is the default."""

    expected: Sequence[int] = ()
    """The number of pairs in each known release."""

    has_clean: bool = True


@dataclass(frozen=True)
class Layout:
    title: str
    source: str
    """Who published it and where, for the message that says what to download."""

    folders: Sequence[tuple[str, str]]
    """Names of a degraded folder and of its clean one, which lies beside it or beside a parent. The first pair wins."""

    splits: Mapping[str, Split]
    """With a `train` and no `val`, some scenes of `train` are held out as `val`."""

    names: str = ".*"
    """The stems of the degraded images."""

    signature: str | None = None
    """Found in a path, it tells this benchmark from others with such folders and names. None: `names` is enough."""

    mixed: str | None = None
    """If both sides may lie in one folder: the stems of the degraded images there."""

    pair: Callable[[Sequence[str], Sequence[str]], Pairing] = pair_names
    border: int = 0
    """Clean images may be larger than degraded ones by this much at each edge."""

    scene: str | None = None
    """Its first group, found in a degraded image's path, names the scene. Otherwise each clean image is a scene."""

    repeats_scenes: bool = False
    """A scene may recur under another name, so clean images that look alike count as one."""

    subsets: Mapping[str, str] = field(default_factory=dict)
    """Name -> pattern found in the path."""

    subset_files: Mapping[str, str] = field(default_factory=dict)
    """Name -> a .npy file of positions in the sorted test split, from 1."""

    test_layout: str | None = None
    """The benchmark that serves as this one's test split, and that some copies include."""

    test_scenes: Collection[str] = ()
    """Scenes of that benchmark, which are left out of training."""

    test_list: str | None = None
    """Where a download has no test folder: a glob for the JSON file that names the test images."""

    remark: str | None = None
    """A known flaw, printed with the report."""
