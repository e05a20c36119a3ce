"""Tasks that draw their own observations with MuJoCo Warp, on any engine and at any batch size."""
