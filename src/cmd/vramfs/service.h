/* Running under systemd, in the foreground. Both do nothing anywhere else. */
#pragma once

/* If standard error is the journal, log lines tell it their priority from now on. */
void service_adopt_journal(void);

/* Tells the manager that the mount works, as sd_notify(3) does. */
void service_report_ready(void);
