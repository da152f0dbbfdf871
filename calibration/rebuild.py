"""Rebuilds every shipped profile. Run it through scripts/profiles.

The photographs come with scikit-image, and are CC0 or in the public domain: astronaut (NASA), camera (Lav Varshney),
chelsea (Stefan van der Walt), coffee (Rachel Michetti), rocket (SpaceX), and the brick, grass and gravel textures.
"""

from importlib.resources import files
from pathlib import Path

from rtdefocus.cli.accuracy import print_report
from rtdefocus.cli.output import progress_bar
from rtdefocus.defocus.profile import SHIPPED
from rtdefocus.training.recipe import read_recipe
from rtdefocus.training.train import train

PHOTOS = "astronaut.png coffee.png grass.png camera.png chelsea.png rocket.jpg gravel.png brick.png"

if __name__ == "__main__":
    photos = [Path(str(files("skimage") / "data" / name)) for name in PHOTOS.split()]
    for name in ("reference-rgb", "generic"):
        with progress_bar() as progress:
            profile = train(read_recipe(Path(__file__).with_name(f"{name}.toml")), photos, progress)
        profile.save(SHIPPED / f"{name}.npz")
        print_report(profile.report)
