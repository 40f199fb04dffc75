/* An allocator that runs out of memory when a test says so. */
#include <errno.h>
#include <stdlib.h>

/* glibc lets a program replace its allocator, and keeps its own under these names. */
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

/* How many more of this thread's allocations succeed. If it is negative, they all do. */
static __thread long allowed = -1;

static int may_allocate(void) {
  if (allowed == 0) return errno = ENOMEM, 0;
  allowed -= allowed > 0;
  return 1;
}

void* malloc(size_t size) { return may_allocate() ? __libc_malloc(size) : NULL; }
void* calloc(size_t count, size_t size) {
  return may_allocate() ? __libc_calloc(count, size) : NULL;
}
void* realloc(void* block, size_t size) {
  return may_allocate() ? __libc_realloc(block, size) : NULL;
}
void* aligned_alloc(size_t alignment, size_t size) {
  return may_allocate() ? __libc_memalign(alignment, size) : NULL;
}
