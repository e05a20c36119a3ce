"""A small driving simulator that speaks CaRL's protocol. It is a stand-in, not CARLA."""
