"""From a pupil to a point spread, and on through the sensor to pixels."""
