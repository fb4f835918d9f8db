"""Reads the training files of Restormer, Retinexformer and NAFNet, which are for those projects' forks of BasicSR.

A key that has no translation stays, and is then refused by name as an unknown one.
"""

from typing import Any

from unmurk.discovery.registry import ARCHITECTURES, DATASETS, LOSSES

RESTORMER, NAFNET = "ImageCleanModel", "ImageRestorationModel"  # Retinexformer's files are in Restormer's dialect
DIALECTS = (RESTORMER, NAFNET)

Values = dict[str, Any]


def translate(values: Values) -> None:
    """Rewrite merged options in place, into those of `RestorationModel`."""
    dialect, values["model_type"] = values["model_type"], "RestorationModel"
    datasets, train, val, path, network = (
        _section(values, key) for key in ("datasets", "train", "val", "path", "network_g")
    )
    for dataset in datasets.values():
        if isinstance(dataset, dict) and values.get("scale", 1) == 1:
            _dataset(dataset)
    _training(train, _section(datasets, "train") if "train" in datasets else {}, dialect)
    _validation(val, dialect)
    _rename(path, "param_key", "param_key_g")
    _network(network, val)


def _dataset(dataset: Values) -> None:
    if dataset.get("type") in ("Dataset_PairedImage", "PairedImageDataset"):
        dataset["type"] = DATASETS.default
        _drop(dataset, "filename_tmpl", "{}")
        _rename(dataset, "use_flip", "use_hflip")
        if "geometric_augs" in dataset:  # one of the eight flips and turns
            dataset["use_hflip"] = dataset["use_rot"] = dataset.pop("geometric_augs")


def _training(train: Values, dataset: Values, dialect: str) -> None:
    if train.pop("use_grad_clip", dialect == NAFNET):
        train.setdefault("grad_clip", 0.01)
    if dialect == RESTORMER and "iters" in dataset:
        keys = {"iters": "iters", "gt_sizes": "gt_sizes", "batch_sizes": "mini_batch_sizes"}
        train["progressive"] = {ours: dataset.pop(theirs, None) for ours, theirs in keys.items()}
    if dialect == RESTORMER and isinstance(train.get("mixing_augs"), dict):
        mixing = train.pop("mixing_augs")
        if mixing.pop("mixup", False):
            _rename(mixing, "mixup_beta", "beta")
            train["mixup"] = {"probability": 0.5 if mixing.pop("use_identity", False) else 1, **mixing}
    if isinstance(scheduler := train.get("scheduler"), dict) and scheduler.get("type") == "TrueCosineAnnealingLR":
        scheduler["type"] = "CosineAnnealingLR"
    loss = train.get("pixel_opt")
    if isinstance(loss, dict) and loss.get("type") == "PSNRLoss" and not LOSSES.sources()["PSNRLoss"].is_plugin:
        _drop(loss, "reduction", "mean")
        _drop(loss, "toY", False)


def _validation(val: Values, dialect: str) -> None:
    _rename(val, "window_size", "size_multiple")
    _drop(val, "rgb2bgr", True)
    _drop(val, "grids", False)
    val.pop("max_minibatch", None)  # images are scored one at a time
    # Without `use_image` they score unrounded tensors. NAFNet's SSIM is the 3-D one.
    rounded = val.pop("use_image", True)
    val.setdefault("protocol", "lol" if not rounded else "gopro" if dialect == NAFNET else "rgb")
    for metric in filter(None, _section(val, "metrics").values()):
        kind = {"calculate_psnr": "PSNR", "calculate_ssim": "SSIM"}.get(metric.get("type"))
        if kind and not (metric.get("crop_border") or metric.get("test_y_channel")):
            metric["type"] = kind
            metric.pop("crop_border", None)
            metric.pop("test_y_channel", None)


def _network(network: Values, val: Values) -> None:
    """A plugin that has the net's name keeps it."""
    name = network.get("type")
    if name == "NAFNetLocal" and name not in ARCHITECTURES:  # NAFNet with local statistics at inference
        network["type"] = "NAFNet"
        val.setdefault("mode", "local")
    if name in ("Restormer", "RetinexFormer") and name not in ARCHITECTURES:
        network |= {"type": "SpandrelNet", "architecture": name}
    if network.get("type") == "NAFNet":
        _drop(network, "img_channel", 3)


def _section(values: Values, key: str) -> Values:
    """One of the wrong type is left for the checks to report."""
    if values.get(key) is None and key != "network_g":
        values[key] = {}
    return values[key] if isinstance(values.get(key), dict) else {}


def _rename(section: Values, theirs: str, ours: str) -> None:
    if theirs in section:
        section.setdefault(ours, section.pop(theirs))


def _drop(section: Values, key: str, harmless: Any) -> None:
    if key in section and section[key] == harmless:
        del section[key]
