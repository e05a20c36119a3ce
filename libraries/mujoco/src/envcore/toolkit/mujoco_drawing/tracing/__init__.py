"""Ray-traced pictures on the CPU, with no OpenGL. Rays are cast by Warp and MuJoCo Warp."""
