/* Registers a file that has no directives. The record is gangway_abi::Unit. The names are weak, since the file's calls
 * only look like the API's, and the program may have no runtime. */
extern char __dso_handle __attribute__((visibility("hidden")));
void __gw_register(const void *unit) __attribute__((weak));
void __gw_unregister(const void *unit) __attribute__((weak));

static const struct {
    unsigned version, devices, options, global_count;
    const void *globals, *file, *feedback, *dso_handle;
} unit = {VERSION, DEVICES, OPTIONS, 0, 0, "a file that calls the API", "", &__dso_handle};

__attribute__((constructor(101))) static void register_unit(void) {
    if (__gw_register) __gw_register(&unit);
}

__attribute__((destructor(101))) static void withdraw_unit(void) {
    if (__gw_unregister) __gw_unregister(&unit);
}
