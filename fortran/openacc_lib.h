! The OpenACC 3.4 runtime API, valid in fixed and in free form.
! It holds only constants and interfaces to the runtime library.
! Byte counts, queues and device numbers are integers of any kind.
! A routine that gets its queue by descriptor has a name that ends in _q.

      integer(4), parameter :: openacc_version = 202506
      integer(4), parameter :: acc_device_kind = 4
      integer(4), parameter :: acc_device_property_kind = 4
      integer(4), parameter :: acc_device_property = 4
! As with nvfortran, it can hold a CUDA stream.
      integer(4), parameter :: acc_handle_kind = 8

      integer(4), parameter :: acc_device_none = 0
      integer(4), parameter :: acc_device_default = 1
      integer(4), parameter :: acc_device_host = 2
      integer(4), parameter :: acc_device_not_host = 3
      integer(4), parameter :: acc_device_nvidia = 4
      integer(4), parameter :: acc_device_radeon = 5
      integer(4), parameter :: acc_device_multicore = 6
      integer(4), parameter :: acc_device_emu = 7
      integer(4), parameter :: acc_device_current = 10

      integer(4), parameter :: acc_property_memory = 1
      integer(4), parameter :: acc_property_free_memory = 2
      integer(4), parameter :: acc_property_shared_memory_support = 3
      integer(4), parameter :: acc_property_name = 65537
      integer(4), parameter :: acc_property_vendor = 65538
      integer(4), parameter :: acc_property_driver = 65539

      integer(4), parameter :: acc_async_noval = -1
      integer(4), parameter :: acc_async_sync = -2
      integer(4), parameter :: acc_async_default = -3

! Devices
      interface
        function acc_get_num_devices(dev_type)
          integer(4), intent(in) :: dev_type
          integer(4) :: acc_get_num_devices
        end function
        subroutine acc_set_device_type(dev_type)
          integer(4), intent(in) :: dev_type
        end subroutine
        function acc_get_device_type()
          integer(4) :: acc_get_device_type
        end function
        subroutine acc_set_device_num(dev_num, dev_type)
          integer(4), intent(in) :: dev_num, dev_type
!dir$ ignore_tkr(k) dev_num
        end subroutine
        function acc_get_device_num(dev_type)
          integer(4), intent(in) :: dev_type
          integer(4) :: acc_get_device_num
        end function
        function acc_get_property(dev_num, dev_type, property)
          integer(4), intent(in) :: dev_num, dev_type, property
!dir$ ignore_tkr(k) dev_num
          integer(8) :: acc_get_property
        end function
        subroutine acc_get_property_string(dev_num, dev_type, property, &
     &      string)
          integer(4), intent(in) :: dev_num, dev_type, property
!dir$ ignore_tkr(k) dev_num
          character(*), intent(out) :: string
        end subroutine
        subroutine acc_init(dev_type)
          integer(4), intent(in) :: dev_type
        end subroutine
        subroutine acc_init_device(dev_num, dev_type)
          integer(4), intent(in) :: dev_num, dev_type
!dir$ ignore_tkr(k) dev_num
        end subroutine
        subroutine acc_shutdown(dev_type)
          integer(4), intent(in) :: dev_type
        end subroutine
        subroutine acc_shutdown_device(dev_num, dev_type)
          integer(4), intent(in) :: dev_num, dev_type
!dir$ ignore_tkr(k) dev_num
        end subroutine
        pure function acc_on_device(dev_type)
          integer(4), intent(in) :: dev_type
          logical(4) :: acc_on_device
        end function
      end interface

! Queues
      interface
        function acc_async_test_all()
          logical(4) :: acc_async_test_all
        end function
        function acc_async_test_all_device(dev_num)
          integer(4), intent(in) :: dev_num
!dir$ ignore_tkr(k) dev_num
          logical(4) :: acc_async_test_all_device
        end function
        subroutine acc_wait_all()
        end subroutine
        subroutine acc_async_wait_all()
        end subroutine
        subroutine acc_wait_all_device(dev_num)
          integer(4), intent(in) :: dev_num
!dir$ ignore_tkr(k) dev_num
        end subroutine
        function acc_get_default_async()
          integer(8) :: acc_get_default_async
        end function
      end interface
      interface acc_async_test
        function acc_async_test_q(wait_arg)
          class(*), intent(in) :: wait_arg
          logical(4) :: acc_async_test_q
        end function
      end interface
      interface acc_async_test_device
        function acc_async_test_device_q(wait_arg, dev_num)
          class(*), intent(in) :: wait_arg
          integer(4), intent(in) :: dev_num
!dir$ ignore_tkr(k) dev_num
          logical(4) :: acc_async_test_device_q
        end function
      end interface
      interface acc_wait
        subroutine acc_wait_q(wait_arg)
          class(*), intent(in) :: wait_arg
        end subroutine
      end interface
      interface acc_async_wait
        subroutine acc_async_wait_q(wait_arg)
          class(*), intent(in) :: wait_arg
        end subroutine
      end interface
      interface acc_wait_device
        subroutine acc_wait_device_q(wait_arg, dev_num)
          class(*), intent(in) :: wait_arg
          integer(4), intent(in) :: dev_num
!dir$ ignore_tkr(k) dev_num
        end subroutine
      end interface
      interface acc_wait_async
        subroutine acc_wait_async_q(wait_arg, async_arg)
          class(*), intent(in) :: wait_arg, async_arg
        end subroutine
      end interface
      interface acc_wait_device_async
        subroutine acc_wait_device_async_q(wait_arg, async_arg, dev_num)
          class(*), intent(in) :: wait_arg, async_arg
          integer(4), intent(in) :: dev_num
!dir$ ignore_tkr(k) dev_num
        end subroutine
      end interface
      interface acc_wait_all_async
        subroutine acc_wait_all_async_q(async_arg)
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_wait_all_device_async
        subroutine acc_wait_all_device_async_q(async_arg, dev_num)
          class(*), intent(in) :: async_arg
          integer(4), intent(in) :: dev_num
!dir$ ignore_tkr(k) dev_num
        end subroutine
      end interface
      interface acc_wait_any
        function acc_wait_any_q(count, wait_arg)
          integer(4), intent(in) :: count
!dir$ ignore_tkr(k) count
          class(*), intent(in), dimension(..), contiguous :: wait_arg
          integer(4) :: acc_wait_any_q
        end function
      end interface
      interface acc_wait_any_device
        function acc_wait_any_device_q(count, wait_arg, dev_num)
          integer(4), intent(in) :: count, dev_num
!dir$ ignore_tkr(k) count
!dir$ ignore_tkr(k) dev_num
          class(*), intent(in), dimension(..), contiguous :: wait_arg
          integer(4) :: acc_wait_any_device_q
        end function
      end interface
      interface acc_set_default_async
        subroutine acc_set_default_async_q(async_arg)
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_get_cuda_stream
        function acc_get_cuda_stream_q(async_arg)
          class(*), intent(in) :: async_arg
          integer(8) :: acc_get_cuda_stream_q
        end function
      end interface
      interface acc_set_cuda_stream
        function acc_set_cuda_stream_q(async_arg, stream)
          class(*), intent(in) :: async_arg
          integer(8), intent(in) :: stream
          integer(4) :: acc_set_cuda_stream_q
        end function
      end interface

! Device memory
      interface
        function acc_malloc(bytes)
          use, intrinsic :: iso_c_binding, only: c_ptr
          class(*), intent(in) :: bytes
          type(c_ptr) :: acc_malloc
        end function
        subroutine acc_free(data_dev)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), intent(in) :: data_dev
        end subroutine
        subroutine acc_map_data(data_arg, data_dev, bytes)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(*) :: data_arg
          type(c_ptr), intent(in) :: data_dev
          class(*), intent(in) :: bytes
!dir$ ignore_tkr(r) data_arg
        end subroutine
        subroutine acc_unmap_data(data_arg)
          type(*), dimension(*) :: data_arg
!dir$ ignore_tkr(r) data_arg
        end subroutine
        function acc_deviceptr(data_arg)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(*) :: data_arg
!dir$ ignore_tkr(r) data_arg
          type(c_ptr) :: acc_deviceptr
        end function
        function acc_hostptr(data_dev)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), intent(in) :: data_dev
          type(c_ptr) :: acc_hostptr
        end function
        subroutine acc_memcpy_to_device(data_dev_dest, data_host_src,   &
     &      bytes)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), intent(in) :: data_dev_dest
          type(*), dimension(*) :: data_host_src
          class(*), intent(in) :: bytes
!dir$ ignore_tkr(r) data_host_src
        end subroutine
        subroutine acc_memcpy_from_device(data_host_dest, data_dev_src, &
     &      bytes)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(*) :: data_host_dest
          type(c_ptr), intent(in) :: data_dev_src
          class(*), intent(in) :: bytes
!dir$ ignore_tkr(r) data_host_dest
        end subroutine
        subroutine acc_memcpy_device(data_dev_dest, data_dev_src, bytes)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), intent(in) :: data_dev_dest, data_dev_src
          class(*), intent(in) :: bytes
        end subroutine
        subroutine acc_memcpy_d2d(data_arg_dest, data_arg_src, bytes,   &
     &      dev_num_dest, dev_num_src)
          class(*), dimension(..) :: data_arg_dest, data_arg_src
          class(*), intent(in) :: bytes
          integer(4), intent(in) :: dev_num_dest, dev_num_src
!dir$ ignore_tkr(k) dev_num_dest
!dir$ ignore_tkr(k) dev_num_src
        end subroutine
      end interface
      interface acc_memcpy_to_device_async
        subroutine acc_memcpy_to_device_async_q(data_dev_dest,          &
     &      data_host_src, bytes, async_arg)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), intent(in) :: data_dev_dest
          type(*), dimension(*) :: data_host_src
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
!dir$ ignore_tkr(r) data_host_src
        end subroutine
      end interface
      interface acc_memcpy_from_device_async
        subroutine acc_memcpy_from_device_async_q(data_host_dest,       &
     &      data_dev_src, bytes, async_arg)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(*) :: data_host_dest
          type(c_ptr), intent(in) :: data_dev_src
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
!dir$ ignore_tkr(r) data_host_dest
        end subroutine
      end interface
      interface acc_memcpy_device_async
        subroutine acc_memcpy_device_async_q(data_dev_dest,             &
     &      data_dev_src, bytes, async_arg)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), intent(in) :: data_dev_dest, data_dev_src
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_memcpy_d2d_async
        subroutine acc_memcpy_d2d_async_q(data_arg_dest, data_arg_src,  &
     &      bytes, dev_num_dest, dev_num_src, async_arg_src)
          class(*), dimension(..) :: data_arg_dest, data_arg_src
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg_src
          integer(4), intent(in) :: dev_num_dest, dev_num_src
!dir$ ignore_tkr(k) dev_num_dest
!dir$ ignore_tkr(k) dev_num_src
        end subroutine
      end interface

! The data directives as calls: on an array, or on a number of bytes.
      interface acc_copyin
        subroutine acc_copyin_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_copyin_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_copyin_async
        subroutine acc_copyin_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_copyin_async_n_q(data_arg, bytes, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_create
        subroutine acc_create_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_create_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_create_async
        subroutine acc_create_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_create_async_n_q(data_arg, bytes, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_copyout
        subroutine acc_copyout_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_copyout_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_copyout_async
        subroutine acc_copyout_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_copyout_async_n_q(data_arg, bytes, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_copyout_finalize
        subroutine acc_copyout_finalize_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_copyout_finalize_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_copyout_finalize_async
        subroutine acc_copyout_finalize_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_copyout_finalize_async_n_q(data_arg, bytes,      &
     &      async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_delete
        subroutine acc_delete_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_delete_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_delete_async
        subroutine acc_delete_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_delete_async_n_q(data_arg, bytes, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_delete_finalize
        subroutine acc_delete_finalize_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_delete_finalize_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_delete_finalize_async
        subroutine acc_delete_finalize_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_delete_finalize_async_n_q(data_arg, bytes,       &
     &      async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_update_device
        subroutine acc_update_device_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_update_device_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_update_device_async
        subroutine acc_update_device_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_update_device_async_n_q(data_arg, bytes,         &
     &      async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_update_self
        subroutine acc_update_self_a(data_arg)
          class(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_update_self_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
        end subroutine
      end interface
      interface acc_update_self_async
        subroutine acc_update_self_async_a_q(data_arg, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_update_self_async_n_q(data_arg, bytes, async_arg)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          class(*), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_is_present
        function acc_is_present_a(data_arg)
          class(*), dimension(..) :: data_arg
          logical(4) :: acc_is_present_a
        end function
        function acc_is_present_n(data_arg, bytes)
          class(*), dimension(..) :: data_arg
          class(*), intent(in) :: bytes
          logical(4) :: acc_is_present_n
        end function
      end interface

! The compiler turns calls of these into directives.
      interface
        subroutine acc_attach(ptr)
          class(*), dimension(..) :: ptr
        end subroutine
        subroutine acc_attach_async(ptr, async_arg)
          class(*), dimension(..) :: ptr
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_detach(ptr)
          class(*), dimension(..) :: ptr
        end subroutine
        subroutine acc_detach_async(ptr, async_arg)
          class(*), dimension(..) :: ptr
          class(*), intent(in) :: async_arg
        end subroutine
        subroutine acc_detach_finalize(ptr)
          class(*), dimension(..) :: ptr
        end subroutine
        subroutine acc_detach_finalize_async(ptr, async_arg)
          class(*), dimension(..) :: ptr
          class(*), intent(in) :: async_arg
        end subroutine
      end interface

! Spellings from earlier versions of the standard
      interface acc_pcopyin
        procedure acc_copyin_a, acc_copyin_n
      end interface
      interface acc_present_or_copyin
        procedure acc_copyin_a, acc_copyin_n
      end interface
      interface acc_pcreate
        procedure acc_create_a, acc_create_n
      end interface
      interface acc_present_or_create
        procedure acc_create_a, acc_create_n
      end interface

! NVIDIA's extensions
      interface
        function acc_get_memory() bind(c)
          integer(8) :: acc_get_memory
        end function
        function acc_get_free_memory() bind(c)
          integer(8) :: acc_get_free_memory
        end function
        function acc_bytesalloc() bind(c)
          integer(8) :: acc_bytesalloc
        end function
        subroutine acc_present_dump() bind(c)
        end subroutine
        subroutine acc_clear_freelists() bind(c)
        end subroutine
      end interface
