//! The system allocator, wrapped to count each thread's bytes so that queries can have a memory
//! budget.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

/// The exit code of a worker process that reached its memory limit.
pub const OUT_OF_MEMORY_EXIT_CODE: i32 = 86;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;
static EXIT_ON_OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static ALLOCATED: Cell<isize> = const { Cell::new(0) };
}

/// Returns the bytes that this thread has allocated, less those that it has freed.
#[inline]
pub fn thread_allocated_bytes() -> isize {
    ALLOCATED.get()
}

/// Makes a failed allocation exit with [`OUT_OF_MEMORY_EXIT_CODE`], which distinguishes it from a
/// crash.
pub fn exit_on_out_of_memory() {
    EXIT_ON_OUT_OF_MEMORY.store(true, Ordering::Relaxed);
}

/// Fixes glibc's malloc thresholds. Otherwise the first password check raises them, and each thread
/// then retains 19 MB.
pub fn set_malloc_thresholds() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: called before any other thread starts, with parameters that glibc defines.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

/// Returns freed memory to the system. On its own, glibc returns only the end of each heap.
pub fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

struct CountingAllocator;

fn count(block: *mut u8, growth: isize) -> *mut u8 {
    if !block.is_null() {
        ALLOCATED.set(ALLOCATED.get().wrapping_add(growth));
    } else if EXIT_ON_OUT_OF_MEMORY.load(Ordering::Relaxed) {
        // SAFETY: `_exit` has no preconditions, and unlike `exit` it allocates nothing.
        unsafe { libc::_exit(OUT_OF_MEMORY_EXIT_CODE) }
    }
    block
}

// SAFETY: every call goes to `System` unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(unsafe { System.alloc(layout) }, layout.size().cast_signed())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(
            unsafe { System.alloc_zeroed(layout) },
            layout.size().cast_signed(),
        )
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let growth = size.cast_signed() - layout.size().cast_signed();
        count(unsafe { System.realloc(block, layout, size) }, growth)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(block, -layout.size().cast_signed());
        unsafe { System.dealloc(block, layout) }
    }
}

/// Returns whether an error comes from a lack of memory or file descriptors, which passes.
pub fn is_exhaustion(error: &std::io::Error) -> bool {
    use rustix::io::Errno;
    matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM)
    )
}
