"""What a device is asked, as data and never as code. These files need numpy and pydantic alone."""
