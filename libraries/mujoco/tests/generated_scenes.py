"""Scenes of each kind of geom, texture and light, drawn by the tracer and by MuJoCo's OpenGL."""

import io

import mujoco
import numpy as np
from PIL import Image

from envcore.toolkit.mujoco_drawing.studio import Scenery
from envcore.toolkit.mujoco_log import no_log_file
from envcore.toolkit.shots import Shot

SIDE = 96
GEOMS = {
    "plane": 'type="plane" size=".6 .4 .01"',
    "strip": 'type="plane" size="0 .4 .01"',
    "floor": 'type="plane" size="0 0 .01"',
    "sphere": 'type="sphere" size=".5"',
    "ellipsoid": 'type="ellipsoid" size=".3 .45 .6"',
    "capsule": 'type="capsule" size=".35 .25"',
    "cylinder": 'type="cylinder" size=".45 .3"',
    "box": 'type="box" size=".3 .4 .5"',
    "hfield": 'type="hfield" hfield="hill"',
    "mesh": 'type="mesh" mesh="gem"',
    "mapped mesh": 'type="mesh" mesh="mapped"',
}
TEXTURES = {
    "none": None,
    "flat": 'type="2d" file="rgb.png" colorspace="linear"',
    "srgb": 'type="2d" file="rgb.png" colorspace="sRGB"',
    "rgba": 'type="2d" file="rgba.png" nchannel="4" colorspace="linear"',
    "grey": 'type="2d" file="rgb.png" nchannel="1"',
    "cube": 'type="cube" file="rgb.png" colorspace="linear"',
    "six faces": 'type="cube" file="tall.png" gridsize="6 1" gridlayout="RLUDFB" colorspace="sRGB"',
}
LIGHTS = {
    "headlight": (True, []),
    "none": (False, []),
    "directional": (False, ["directional"]),
    "spot": (False, ["spot"]),
    "point": (False, ["point"]),
    "point and headlight": (True, ["point"]),
    "image": (False, ["image", "directional"]),
    "off": (False, ["off"]),
    "glaring": (True, ["directional"] * 3),
    "twelve": (True, ["off", "point", *["directional", "spot"] * 5]),
}
_CORNERS = ".6 0 0  -.5 0 0  0 .5 0  0 -.4 0  0 0 .55  0 0 -.45"
_FACES = "0 2 4  2 1 4  1 3 4  3 0 4  2 0 5  1 2 5  3 1 5  0 3 5"


def _png(random, width, height, channels):
    """Smooth blotches, which look different if they are flipped, turned or stretched."""
    coarse = random.integers(30, 256, (height // 16, width // 16, channels), np.uint8)
    planes = [Image.fromarray(one).resize((width, height), Image.BICUBIC) for one in coarse.T.mT]
    Image.merge("RGBA"[:channels], planes).save(file := io.BytesIO(), "png")
    return file.getvalue()


def _words(numbers):
    return " ".join(f"{one:.4f}" for one in numbers)


def _light(random, kind, eye, share):
    place = 3 * eye / np.linalg.norm(eye) + random.normal(0, 0.8, 3)
    colors = {"ambient": 0.2, "diffuse": 1, "specular": 0.5}
    given = [
        f'{name}="{_words(share * most * random.uniform(0.5, 1, 3))}"'
        for name, most in colors.items()
    ]
    given += ['active="false"' if kind == "off" else f'type="{kind}"', 'attenuation="1 .1 .02"']
    return f'<light pos="{_words(place)}" dir="{_words(-place)}" exponent="5" {" ".join(given)}/>'


def scene(seed, geom, texture="none", lights="headlight", alpha=1.0, side=1, sky=False):
    """One geom before a ball, seen from above (`side` 1) or below (-1). The seed draws the rest."""
    random, (has_headlight, kinds) = np.random.default_rng(seed), LIGHTS[lights]
    turn = random.uniform(0, 2 * np.pi)
    eye = 1.9 * np.array([np.cos(turn), np.sin(turn), side * random.uniform(0.5, 1.2)]) / 1.3
    across = np.cross([0, 0, 1], eye)
    share = 1 if len(kinds) < 4 else 0.15
    textured = f'<texture name="it" {TEXTURES[texture]}/>' if TEXTURES[texture] else ""
    axes = _words([*across, *np.cross(eye, across)])

    def some(count, least=0, most=1):
        return _words(random.uniform(least, most, count))

    xml = f"""
    <mujoco>
      <statistic extent="1" center="0 0 0"/>
      <visual>
        <headlight active="{int(has_headlight)}"/> <map zfar="12"/>
        <quality numslices="96" numstacks="96" numquads="32" offsamples="0" shadowsize="0"/>
      </visual>
      <asset>
        {textured} {'<texture type="skybox" file="rgb.png"/>' * sky}
        <material name="it" {'texture="it"' * bool(textured)} texrepeat="{some(2, 0.8, 2)}"
                  texuniform="{"true" if seed % 2 else "false"}" emission="{some(1, 0, 0.1)}"
                  specular="{some(1)}" shininess="{some(1, 0.05, 0.3)}"
                  rgba="{some(3, 0.6)} {alpha}"/>
        <hfield name="hill" nrow="4" ncol="3" size=".6 .5 .2 .2" elevation="{some(12)}"/>
        <mesh name="gem" vertex="{_CORNERS}" face="{_FACES}"/>
        <mesh name="mapped" vertex="{_CORNERS}" face="{_FACES}" texcoord="{some(12)}"/>
      </asset>
      <worldbody>
        {"".join(_light(random, kind, eye, share) for kind in kinds)}
        <camera name="eye" pos="{_words(eye)}" xyaxes="{axes}" fovy="{100 if sky else 45}"/>
        <geom {GEOMS[geom]} material="it"/>
        <geom size=".4" pos="{_words(-0.7 * eye)}" rgba=".9 .2 .2 1"/>
      </worldbody>
    </mujoco>"""
    sizes = {"rgb.png": (64, 64, 3), "rgba.png": (64, 64, 4), "tall.png": (32, 192, 3)}
    files = {name: _png(random, *size) for name, size in sizes.items()}
    return mujoco.MjModel.from_xml_string(xml, files)


def drawn(model, quality):
    """The model turns off the shadows and the multisampling of OpenGL's `"full"`."""
    with no_log_file():
        studio = Scenery(lambda: model).open(Shot(SIDE, SIDE, ("eye",), quality))
    picture = studio.draw(1, {}, {}).colors[0, 0]
    studio.close()
    return picture.astype(int)


def share_that_differs(model, by=8):
    """The share of the pixels that either draws, which differ in some colour by more than `by`."""
    traced, opengl = drawn(model, "traced"), drawn(model, "full")
    return (np.abs(traced - opengl).max(-1) > by).sum() / (traced + opengl).any(-1).sum()
