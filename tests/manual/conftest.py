from tests.interface.conftest import world as world
