"""The recorder, the doctor and the installer."""
