/* Messages to the service manager, as in sd_notify(3). With no NOTIFY_SOCKET nothing is sent. */
#pragma once

/* Returns 0 or a negative errno. */
int notify_send(const char *message);

/* Makes `reason` the unit's status text, which outlasts the process. */
void notify_failure(const char *reason);
