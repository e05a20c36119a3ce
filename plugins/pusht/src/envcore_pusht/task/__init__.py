"""What Push-T is, whichever engine runs it: constants, options, keypoints and spaces."""
