"""The cockpit. To add a screen, write its module in screens/ and give it a line here."""

from nexus_tui.shell.everywhere import Everywhere
from nexus_tui.shell.navigation import Destination


class Cockpit(Everywhere):
    DESTINATIONS = (
        Destination("1", "Command", "nexus_tui.screens.command:CommandScreen", "tasks board agents"),
        Destination("7", "Log", "nexus_tui.screens.log:LogScreen", "events activity"),
        Destination("8", "Handover", "nexus_tui.screens.handover:HandoverScreen", "brief"),
    )
