/* The two ways to search the files of a task. Both leave all results in the section. */
#pragma once

#include "cmd/zgrep/plan.h"
#include "cmd/zgrep/report.h"
#include "cmd/zgrep/walk.h"

void search_on_device(const struct plan *plan, const struct task *task, struct section *section);
void search_on_host(const struct plan *plan, const struct task *task, struct section *section);
