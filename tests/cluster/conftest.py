from support.places import places, s3_server  # noqa: F401
