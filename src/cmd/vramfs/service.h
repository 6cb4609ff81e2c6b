/* Support for running in the foreground under systemd. Elsewhere these functions do nothing. */
#pragma once

/* If standard error is the journal, log lines tell it their priority from now on. */
void service_adopt_journal(void);

/* Tells the manager that the mount works, as sd_notify(3) does. */
void service_report_ready(void);
