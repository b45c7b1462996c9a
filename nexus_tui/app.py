"""The cockpit. To add a screen, write its module in screens/ and give it a line here."""

from nexus_tui.shell.everywhere import Everywhere
from nexus_tui.shell.navigation import Destination


class Cockpit(Everywhere):
    DESTINATIONS = (
        Destination("1", "Command", "nexus_tui.screens.command:CommandScreen", "tasks board", "Cmd"),
        Destination("2", "Dashboard", "nexus_tui.screens.dashboard:DashboardScreen", "pulse digest calendar", "Dash"),
        Destination("3", "Fleet", "nexus_tui.screens.fleet:FleetScreen", "projects repositories", "Flt"),
        Destination("4", "Fuel", "nexus_tui.screens.fuel:FuelScreen", "spend usage relay"),
        Destination("5", "Graph", "nexus_tui.screens.graph:GraphScreen", "decisions conflicts", "Grph"),
        Destination(
            "6", "Overseer", "nexus_tui.screens.overseer:OverseerScreen", "risks plan critique gaps chat review", "Ovr"
        ),
        Destination("7", "Log", "nexus_tui.screens.log:LogScreen", "events activity"),
        Destination("8", "Handover", "nexus_tui.screens.handover:HandoverScreen", "brief", "Hand"),
        Destination("9", "Memory", "nexus_tui.screens.memory:MemoryScreen", "memories recall", "Mem"),
        Destination(
            "0",
            "Agents",
            "nexus_tui.screens.agents:AgentsScreen",
            "runs pool budgets personas jobs workflows schedules workers",
            "Agt",
        ),
        Destination("", "Gateway", "nexus_tui.screens.gateway:GatewayScreen", "keys tokens usage settings audit"),
    )
