"""`unmurk pack`: weights and their card, as a folder that can be shared."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unmurk.errors import UnmurkError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("weights", metavar="WEIGHTS", help="a weights file, as in a run's folder models/")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--about", default="", metavar="TEXT", help="what the model is for, and what it learnt from")
    parser.add_argument("--license", metavar="NAME", help="as Hugging Face spells it, such as cc-by-4.0")


def run(arguments: Namespace) -> None:
    folder: Path = arguments.output
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UnmurkError(f"{folder} exists and is not an empty folder. Choose another")

    from unmurk.evaluation.card import scores_of, write_card
    from unmurk.hub import PACKED_NAME
    from unmurk.weights import find_weights, load_weights, save_weights

    file = find_weights(arguments.weights)
    weights, scores = load_weights(file), scores_of(file)
    parameters = sum(parameter.numel() for parameter in weights.build().parameters())
    save_weights(weights, folder / PACKED_NAME)
    write_card(folder, weights, parameters, scores, arguments.about, arguments.license)
    advice = "" if scores else " It has no scores: to add some, run `unmurk test` on these weights, and pack again."
    print(f"Wrote the weights and their card to {folder}.{advice}")
