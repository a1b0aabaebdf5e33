module passes_on
  use library
end module
