from table_fixtures import read  # noqa: F401
