/* In a library that is loaded at run time, as in a plug-in, a thread's variables are allocated when
 * it first uses them. That must not be left until memory has run out. */
#include <dlfcn.h>
#include <string.h>
#include <viscull.h>

#include "allocator.h"

int main(int count, char** arguments) {
  void* const library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  if (!library) return EXIT_FAILURE;
  void* const symbol = dlsym(library, "viscull_scene_create");
  viscull_status (*create)(viscull_scene**);
  memcpy(&create, &symbol, sizeof create);

  viscull_scene *first, *second;
  if (create(&first) != VISCULL_OK) return EXIT_FAILURE;
  allowed = 0;
  const viscull_status status = create(&second);
  allowed = -1;
  return status == VISCULL_OUT_OF_MEMORY ? EXIT_SUCCESS : EXIT_FAILURE;
}
