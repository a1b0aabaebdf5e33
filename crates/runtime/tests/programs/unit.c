/* Registers a file that was compiled for every device. */
static const struct { unsigned version, devices, options, global_count; const void *rest[3]; } unit = {2, 15};
void __gw_register(const void *);
__attribute__((constructor)) static void register_unit(void) { __gw_register(&unit); }
