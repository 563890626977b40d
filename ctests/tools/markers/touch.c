#include "work.h"

void touch_from_fortran(int pages) {
    touch_pages(pages);
}
