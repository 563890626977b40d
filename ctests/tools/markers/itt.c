/* ITT's nested and overlapped tasks, and a domain that the program switches off. */
#include "work.h"

#include <ittnotify.h>

int main(void) {
    __itt_domain *app = __itt_domain_create("app"), *io = __itt_domain_create("io");
    __itt_string_handle *solve = __itt_string_handle_create("solve"), *read = __itt_string_handle_create("read");
    __itt_task_begin(app, __itt_null, __itt_null, solve);
    __itt_task_begin_fn(app, __itt_null, __itt_null, main);
    touch_pages(100);
    __itt_task_end(app);
    touch_pages(200);
    __itt_domain *again = __itt_domain_create("app");
    __itt_task_end(again);

    __itt_id first = __itt_id_make(io, 1), second = __itt_id_make(io, 2);
    __itt_task_begin_overlapped(io, first, __itt_null, read);
    __itt_task_begin_overlapped(io, second, __itt_null, solve);
    touch_pages(100);
    __itt_task_end_overlapped(io, first);
    touch_pages(400);
    __itt_task_end_overlapped(io, second);

    if (io) io->flags = 0;
    __itt_task_begin(io, __itt_null, __itt_null, read);
    __itt_task_end(io);
}
