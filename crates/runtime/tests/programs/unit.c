/* Registers a file that was compiled for every device. */
extern void *__dso_handle;
static const struct { unsigned version, devices, options, global_count; const void *rest[4]; } unit = {2, 15, .rest[3] = &__dso_handle};
void __gw_register(const void *);
__attribute__((constructor)) static void register_unit(void) { __gw_register(&unit); }
