"""Physics and pictures: two engines behind one interface, and the scenes that they fill."""
