#include "cli/interrupt.h"

#include <signal.h>
#include <uv.h>

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};
static uv_signal_t handles[COUNT_OF(signal_numbers)];
static int caught;
static loop_callback *also;
static void *also_owner;

static void on_signal(uv_signal_t *handle, int signal_number)
{
    caught = signal_number;
    loop_stop(handle->data);
    interrupt_release();
    if (also)
        also(also_owner);
}

void interrupt_also(loop_callback *call, void *owner)
{
    also = call;
    also_owner = owner;
}

void interrupt_catch(struct loop *loop)
{
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        struct sigaction inherited;
        sigaction(signal_numbers[i], NULL, &inherited);
        if (inherited.sa_handler == SIG_IGN) /* as under nohup */
            continue;
        uv_signal_init(loop_uv(loop), &handles[i]);
        handles[i].data = loop;
        uv_signal_start(&handles[i], on_signal, signal_numbers[i]);
    }
}

bool interrupt_pending(void)
{
    return caught != 0;
}

void interrupt_release(void)
{
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        if (handles[i].data)
            uv_close((uv_handle_t *)&handles[i], NULL);
        handles[i].data = NULL;
    }
}

void interrupt_obey(void)
{
    if (caught != 0)
        interrupt_die(caught);
}

void interrupt_die(int signal_number)
{
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}
