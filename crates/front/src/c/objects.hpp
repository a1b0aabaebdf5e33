// How private copies of a C++ object start and end. Marked text has this on one line, in every dialect from C++98.
struct __gw_place;
inline void *operator new(__typeof__(sizeof 0), __gw_place *place) throw() { return place; }
// An array with a run-time bound cannot be a template's argument.
template <class T> __remove_cv(__remove_all_extents(T)) *__gw_class_of(T *);
char *__gw_class_of(...);
enum { __gw_as_bytes, __gw_by_default, __gw_by_copy };
template <class T, int how> struct __gw_steps {
 static void start(T *, const T *) {}
};
template <class T> struct __gw_steps<T, __gw_by_default> {
 static void start(T *to, const T *) { ::new ((__gw_place *)to) T; }
};
template <class T> struct __gw_steps<T, __gw_by_copy> {
 static void start(T *to, const T *from) { ::new ((__gw_place *)to) T(*from); }
};
template <class T, bool needed> struct __gw_ending {
 static void end(T *) {}
};
template <class T> struct __gw_ending<T, true> {
 static void end(T *object) { object->~T(); }
};
template <class T, bool copies> struct __gw_life {
 enum {
  how = !copies && __is_constructible(T) ? (__is_trivially_constructible(T) ? __gw_as_bytes : __gw_by_default)
   : __is_constructible(T, const T &) && !__is_trivially_copyable(T) ? __gw_by_copy : __gw_as_bytes,
  must_make = how != 0,
  must_destroy = must_make && !__is_trivially_destructible(T)
 };
 static void make(T *to, const T *from, __typeof__(sizeof 0) bytes) {
  if (bytes == sizeof(T)) __gw_steps<T, how>::start(to, from);
  else for (__typeof__(bytes) i = 0; i < bytes / sizeof(T); i++) __gw_steps<T, how>::start(to + i, from + i);
 }
 static void destroy(T *objects, const T *, __typeof__(sizeof 0) bytes) {
  if (bytes == sizeof(T)) __gw_ending<T, must_destroy != 0>::end(objects);
  else for (; bytes; bytes -= sizeof(T)) __gw_ending<T, must_destroy != 0>::end(objects + bytes / sizeof(T) - 1);
 }
};
