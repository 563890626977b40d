/* Native code between Python's frames. */
#include "../markers/work.h"

void call_back(void (*function)(void))
{
    function();
    __asm__ volatile("");
}

void touch_in_parallel(int pages)
{
#pragma omp parallel num_threads(2)
    touch_pages(pages);
}
