/* Putting off SIGTERM, SIGINT and SIGHUP until a tool has finished what it holds. */
#pragma once

#include "base/loop.h"

/* The first such signal stops the loop and is remembered. A second ends the process at once. */
void interrupt_catch(struct loop *loop);
bool interrupt_pending(void);

/* Has that signal call this too, from the loop. */
void interrupt_also(loop_callback *call, void *owner);

/* Before the loop is destroyed. */
void interrupt_release(void);

/* Ends the process by the remembered signal, if there is one. */
void interrupt_obey(void);

/* Ends the process by this signal, even if it is being ignored. */
void interrupt_die(int signal_number);
